# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce fault: its rules, and that transfers end right in spite of them.
# slow under emulation

RC_OPERATIONS=(send_{first,middle,last,last_imm,last_inv,only,only_imm,only_inv}
	write_{first,middle,last,last_imm,only,only_imm} read_request
	read_response_{first,middle,last,only} ack atomic_ack compare_swap fetch_add atomic_write)

# rule HOST FIELD: of its first rule.
rule() {
	on "$1" xroce fault list --json | jq -r ".[0].$2"
}

check_bytes() {
	pair "$1" "$2" "$PROGRAMS/bytecheck" -n 10 -s 20000 "${@:3}"
}

# drop_each_operation DIRECTION SERVER_HOST CLIENT_HOST
drop_each_operation() {
	local operation host

	xroce_hosts
	for operation in "${RC_OPERATIONS[@]}"; do
		for host in a b; do
			on "$host" xroce fault clear
			on "$host" xroce fault drop --opcode "rc_$operation" --direction "$1" --first 1 >/dev/null
		done
		check_bytes "$2" "$3" --atomics --atomic-write --windows
		(($(rule a hits) + $(rule b hits))) || fail "no $operation was dropped"
	done
}

test_each_rc_opcode_dropped_once_by_its_sender() {
	drop_each_operation tx a b
}

test_each_rc_opcode_dropped_once_by_its_receiver() {
	drop_each_operation rx a b
}

# expect_effect SERVER_HOST ACTION COUNTER: in each direction, the server counts what the rule did.
expect_effect() {
	local direction host before

	for direction in tx rx; do
		[[ $direction == tx ]] && host=b || host=$1
		before=$(counter "$1" "$3")
		on "$host" xroce fault "$2" --opcode write_middle --direction "$direction" --first 3
		check_bytes "$1" b
		expect "$(rule "$host" hits)" -eq 3
		expect_counter "$1" "$3" -gt "$before"
		on "$host" xroce fault clear
	done
}

expect_every_effect() {
	expect_effect "$1" drop out_of_seq_request
	expect_effect "$1" reorder out_of_seq_request
	expect_effect "$1" duplicate duplicate_request
	expect_effect "$1" corrupt drop_bad_icrc
	expect_counter "$1" drop_bad_icrc -eq 6
}

# check
test_every_action_works_on_gso_buffers() {
	xroce_hosts
	expect_every_effect a
	expect_counter b sent_trains -gt 0
}

test_every_action_works_on_single_frames() {
	xroce_hosts 1500 --no-trains
	expect_every_effect a
}

test_every_action_works_within_one_host() {
	xroce_hosts 1500 "$NO_MEMORY_LINK"
	expect_every_effect b
	expect_counter b sent_by_memory -eq 0
}

test_every_action_works_on_the_memory_link() {
	xroce_hosts
	expect_every_effect b
	expect_counter b sent_by_memory -gt 0
}

# one link: direct mode needs XDP
test_every_action_works_in_direct_mode() {
	xroce_hosts
	run_servers_with xroce run --direct --
	run_clients_with xroce run --direct --
	expect_every_effect a
}

test_retransmissions_meet_the_rules_too() {
	xroce_hosts
	on b xroce fault drop --opcode send_only --direction tx --first 3
	pair a b ibv_rc_pingpong -g 1 -s 8 -n 1
	expect "$(rule b hits)" -eq 3
	expect_counter b drop_fault_rule -eq 3
}

# Datagrams are never sent again, so a rule sees exactly 200.
hits_among_200_datagrams() {
	on b xroce fault clear
	on b xroce fault reorder --opcode ud --direction tx "$@" >/dev/null
	pair a b ib_send_bw -F -c UD -s 256 -n 200
	expect "$(rule b matched)" -eq 200
	rule b hits >>"$WORK/hits"
}

test_selectors_pick_the_right_number_of_packets() {
	local hits

	xroce_hosts
	hits_among_200_datagrams --every 7
	hits_among_200_datagrams --first 9
	hits_among_200_datagrams --every 50 --first 2
	hits_among_200_datagrams --probability 0.25 --seed 1
	hits_among_200_datagrams --probability 25% --seed 1
	hits_among_200_datagrams --probability 25% --seed 2
	mapfile -t hits <"$WORK/hits"
	expect "${hits[*]:0:3}" = '28 9 2'
	expect "${hits[3]}" -gt 30
	expect "${hits[3]}" -lt 70
	expect "${hits[4]}" -eq "${hits[3]}"
	expect "${hits[5]}" -ne "${hits[3]}"
}

test_a_rule_reaches_a_running_process_and_only_its_qp() {
	local qp

	xroce_hosts
	serve waiting a ibv_rc_pingpong -g 1 -n 50 -p 18516
	qp=$(on a xroce status --json | jq '.[0].processes[0].qps[0].qpn')
	on a xroce fault duplicate --qp "$(printf 0x%x "$qp")"
	pair a b ibv_rc_pingpong -g 1 -n 50
	expect "$(rule a matched)" -eq 0
	verbs b ibv_rc_pingpong -g 1 -n 50 -p 18516 "$(ipv4 a)"
	finish waiting
	expect "$(rule a hits)" -ge 400
}

test_rules_are_listed_shown_in_status_and_cleared() {
	local first

	xroce_hosts
	first=$(on a xroce fault drop --opcode ack --every 5 --json | jq '.[0].id')
	on a xroce fault corrupt --opcode cm_req --direction rx --probability 1% --seed 7
	expect_match ' 0 +0  drop --direction both --opcode ack --every 5$' "$(on a xroce fault list)"
	expect_match 'corrupt --direction rx --opcode cm_req --probability 0.01 --seed 7$' "$(on a xroce status)"
	on a xroce fault clear "$first"
	expect "$(on a xroce fault list --json | jq -c 'map(.action)')" = '["corrupt"]'
	expect_failure "$first" on a xroce fault clear "$first"
	on a xroce fault clear
	expect "$(on a xroce fault)" = 'xroce0 has no fault rules.'
}

# expect_named TYPED LISTED
expect_named() {
	expect "$(on a xroce fault DROP --opcode "$1" --json | jq -r '.[0].opcode')" = "$2"
}

test_opcodes_are_taken_as_people_type_them() {
	xroce_hosts
	expect_named RC_SEND_LAST rc_send_last
	expect_named ' Send-Last ' send_last
	expect_named 0x11 rc_ack
	expect_named 'write, cnp' write,cnp
	expect_named ud ud
	expect_named CM_Sidr_Req cm_sidr_req
}

test_a_bad_rule_is_refused_with_the_reason() {
	expect_failure 'Did you mean "send_last"' xroce fault drop --opcode sned_last
	expect_failure 'read_response_middle' xroce fault drop --opcode nonsense
	expect_failure 'cm_dreq' xroce fault drop --opcode nonsense
	expect_failure 'rule of its own' xroce fault drop --opcode cm_req,ack
	expect_failure '0.01 or 1%' xroce fault drop --probability 5
	expect_failure 'from 1 to' xroce fault drop --every 0
	expect_failure 'from 1 to 16777215' xroce fault drop --qp -1
	expect_failure 'without --probability' xroce fault drop --seed 1
	expect_failure 'for a new rule' xroce fault clear --opcode ack

	xroce_hosts
	for _ in {1..16}; do
		on a xroce fault drop >/dev/null
	done
	expect_failure 16 on a xroce fault drop
}
