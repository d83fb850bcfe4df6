# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What the debug log and `xroce status` say of each mistake in connecting.
# both links
# slow under emulation

# What the receiver's log says, and how its last error begins.
declare -A IN_LOG=(
	['psn-behind']='behind .*; PSN 500, expected 1000 '
	['psn-ahead']='ahead of .*; PSN 1500, expected 1000 '
	[gid]='; GID [0-9.]+, expected fe80::'
	[init]='the QP is still in INIT'
	[type]='another type; RC, expected UC'
)
declare -A IN_STATUS=(
	['psn-behind']="500: the sender's sq_psn is behind"
	['psn-ahead']="1500: the sender's sq_psn is ahead"
	[gid]="1000: the sender's GID"
	[init]='1000: the QP is still in INIT'
	[type]="1000: the sender's QP is of another type"
)

# misconnect CLIENT_HOST MISTAKE: against a server on a, or within one process if the host is "alone".
misconnect() {
	local program=(env XROCE_LOG=debug "$PROGRAMS/misconnect" "$2")

	[[ -z ${PID[server]:-} ]] || stop server
	[[ -z ${PID[client]:-} ]] || stop client
	if [[ $1 == alone ]]; then
		spawn client a xroce run -- "${program[@]}" alone
	else
		start_pair a "$1" "${program[@]}"
	fi
	wait_for_output client '^failed'
}

# each_is_explained CLIENT_HOST RECEIVING_PROCESS
each_is_explained() {
	local mistake

	for mistake in "${!IN_LOG[@]}"; do
		misconnect "$1" "$mistake"
		expect_match "error: QP 0x\w+: RC_SEND_ONLY .* was not taken: .*${IN_LOG[$mistake]}" "$(output "$2")"
		expect "$(output "$2" | grep -c 'SEND_ONLY .* was not taken')" -eq 1
		expect_match "^ +last error, at PSN ${IN_STATUS[$mistake]}" "$(on a xroce status)"
		[[ $mistake != psn-* ]] || expect_match "RC_ACK.* was not taken: .*${IN_LOG[$mistake]}" "$(output client)"
	done
	misconnect "$1" qpn
}

status_counts_unknown_qps() {
	[[ $(on a xroce status) == *'  Packets dropped since there was no such QP: '[1-9]* ]]
}

expect_the_sender_to_know_of_no_such_qp() {
	expect_match 'work request 0x7 .* to QP 0x\w+ at [0-9.]+ failed: .*no process of this user has' "$(output client)"
}

test_each_mistake_has_its_line_between_hosts() {
	xroce_hosts
	each_is_explained b server
	expect_match "work request 0x7 .* at $(ipv4 a) failed: no answer within retry_cnt; " "$(output client)"
	wait_until status_counts_unknown_qps
	misconnect b own-gid
	expect_the_sender_to_know_of_no_such_qp
}

test_each_mistake_has_its_line_in_shared_memory() {
	xroce_hosts
	each_is_explained a server
	expect_the_sender_to_know_of_no_such_qp
	expect_counter a sent_by_memory -gt 0
}

test_each_mistake_has_its_line_within_one_process() {
	xroce_hosts
	each_is_explained alone client
	expect_the_sender_to_know_of_no_such_qp
}

# one link: a private network has its own
test_each_mistake_has_its_line_on_a_private_network() {
	private_hosts --hosts 2
	between 1 2
	each_is_explained a server
	expect_the_sender_to_know_of_no_such_qp
	misconnect a own-gid
	expect_match "a GID that this QP's device lacks; GID 127.0.0.2$" "$(output server)"
}

test_status_has_psns_depths_and_the_last_error_without_the_log() {
	local qps='.[0].processes[0].qps[0] | [.send_psn, .expected_psn, .sq_used, .sq_size, .rq_used, .rq_size,
		.last_error_psn, .last_error] | map(tostring) | join(" ")'

	xroce_hosts
	start_pair a b "$PROGRAMS/misconnect" psn-behind
	wait_for_output client '^failed'
	expect "$(output client)" = failed
	expect "$(on a xroce status --json | jq -r "$qps")" = "0 1000 0 8 1 4 500 the sender's sq_psn is behind this QP's rq_psn"
	expect "$(on b xroce status --json | jq -r "$qps")" = "501 0 0 8 0 4 500 this QP's sq_psn is behind the peer's rq_psn"
	expect_match '^ +0x\w+ +RC +RTS +0 +1000 +0/8 +1/4 +1 +0 +1024 ' "$(on a xroce status)"
}
