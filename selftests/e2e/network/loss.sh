# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Networks that drop, delay and queue.
# timeout: 240

lossy_hosts() {
	bridged_hosts "$1" a b
	start_xroce
	drop_frames "$2"
}

# check
test_every_byte_is_right_at_1_percent_loss() {
	slow_under_emulation
	lossy_hosts 1500 1
	pair a b "$PROGRAMS/bytecheck" --atomics
	expect "$(dropped_frames)" -gt 100
	expect_counter b retransmitted_pkts -gt 0
	expect_no_damage a b
}

test_every_byte_is_right_at_5_percent_loss() {
	slow_under_emulation
	lossy_hosts 4296 5
	TIME_LIMIT=200 pair a b "$PROGRAMS/bytecheck" -g 2 --atomics --atomic-write --windows --srq
	expect "$(dropped_frames)" -gt 100
	expect_counter a duplicate_request -gt 0
	expect_no_damage a b
}

test_xrc_and_late_receives_are_right_at_5_percent_loss() {
	slow_under_emulation
	lossy_hosts 1500 5
	TIME_LIMIT=200 pair a b "$PROGRAMS/bytecheck" --xrc --atomics --rnr -s 100000 -n 50
	expect "$(dropped_frames)" -gt 100
}

test_every_byte_is_right_with_a_10_ms_round_trip_and_jitter() {
	slow_under_emulation
	relayed_hosts 4000 6000
	start_xroce
	TIME_LIMIT=200 pair a b "$PROGRAMS/bytecheck" --atomics -n 20 -s 100000
	expect_counter a out_of_seq_request -gt 0
}

window_is_above() {
	on "$1" xroce status --json | jq -e "any(.. | .window? | numbers; . > $2)" >/dev/null
}

test_the_window_grows_on_a_round_trip_of_20_ms() {
	slow_under_emulation
	relayed_hosts 10000
	start_xroce
	start_pair a b ib_write_bw -F -x 1 -D 100
	TIME_LIMIT=60 wait_while_running client window_is_above b 512
}

test_many_senders_get_through_a_rate_limit() {
	slow_under_emulation
	bridged_hosts 4296 a b
	start_xroce
	limit_rate a 500mbit 128kb
	pair a b "$PROGRAMS/many_senders" 40 2
	expect_counter b retransmitted_pkts -gt 0
	expect_counter a rcvd_msgs -gt 40
}

test_every_byte_is_right_through_netem() {
	local host damage='icrc|checksum|csum'

	bridged_hosts 1500 a b
	for host in a b; do
		on switch tc qdisc add dev "to-$host" root netem limit 10000 \
			delay 2ms 1ms loss 1% duplicate 1% corrupt 1% reorder 5% || kernel_lacks netem
	done
	start_xroce
	split_gso_buffers
	TIME_LIMIT=200 pair a b "$PROGRAMS/bytecheck" --atomics -n 20 -s 100000
	expect_counter a out_of_seq_request -gt 0
	expect_counter a duplicate_request -gt 0
	# A socket counts a bad UDP checksum as it does a full buffer.
	on_xdp || damage+='|no_buffer'
	expect -n "$(nonzero_counters a "$damage")"
}

test_eight_senders_share_a_rate_limit() {
	local senders=(b c d e f g h i) sender port

	slow_under_emulation
	bridged_hosts 1500 a "${senders[@]}"
	start_xroce
	limit_rate a 200mbit 128kb
	# With events, sixteen processes need not spin on two cores.
	for sender in "${senders[@]}"; do
		port=$((19000 + $(host_number "$sender")))
		disguised clock serve "server-$sender" a ib_send_bw -F -x 1 -n 150 --events -p "$port"
	done
	for sender in "${senders[@]}"; do
		port=$((19000 + $(host_number "$sender")))
		disguised clock spawn "client-$sender" "$sender" xroce run -- \
			ib_send_bw -F -x 1 -n 150 --events -p "$port" "$(ipv4 a)"
	done
	finish "${senders[@]/#/client-}" "${senders[@]/#/server-}"
	expect_counter a rcvd_msgs -eq $((8 * 150))
	for sender in a "${senders[@]}"; do
		expect "$(nonzero_counters "$sender" 'cqe_error|exceeded')" = ''
	done
}
