# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce against Linux's Soft-RoCE, each as the client and as the server.
# timeout: 200

# Soft-RoCE drops a packet with a wrong ICRC without counting it, so only the sums can tell.
expect_nothing_lost() {
	TIME_LIMIT=3 wait_until soft_roce_got_every_packet
	expect "$(soft_roce_counter out_of_seq_request)" -eq 0
	expect_no_damage a
}

soft_roce_got_every_packet() {
	local sent received
	sent=$(counter a sent_pkts)
	received=$(soft_roce_counter rcvd_pkts)

	echo "xroce sent $sent packets, and Soft-RoCE received $received" | tee "$WORK/packets.log"
	((sent > 0 && received == sent))
}

check_bytes() {
	each_way pair "$PROGRAMS/bytecheck" -s 200000 -n 30 "$@"
}

bytes_on_both_families() {
	check_bytes -g 1 -S 1 --atomics
	expect_match "right at MTU $1" "$(output client)"
	check_bytes -g 2 -S 2 --atomics
	check_bytes --uc
	check_bytes --ud
	expect_counter a sent_trains -gt 100
	expect_nothing_lost
}

test_every_byte_is_right_at_mtu_1024() {
	soft_roce_hosts 1500
	bytes_on_both_families 1024
}

test_every_byte_is_right_at_mtu_4096() {
	soft_roce_hosts 4296
	bytes_on_both_families 4096
}

test_every_byte_is_right_without_trains() {
	soft_roce_hosts 4296
	on a xroce down "$NIC"
	start_xroce --no-trains
	check_bytes -g 1
	check_bytes -g 2
	expect_counter a sent_trains -eq 0
	expect_nothing_lost
}

test_windows_shared_queues_and_atomic_writes_move_every_byte() {
	soft_roce_hosts 1500
	check_bytes --windows --srq
	check_bytes --atomics --atomic-write
	expect_nothing_lost
}

test_late_receives_move_every_byte() {
	soft_roce_hosts 1500
	check_bytes --rnr
	expect_counter a send_rnr_err -gt 0
	expect_counter a rcvd_rnr_err -gt 0
	expect "$(soft_roce_counter send_rnr_err)" -gt 0
	expect "$(soft_roce_counter rcvd_rnr_err)" -gt 0
}

test_every_byte_is_right_at_1_percent_loss() {
	soft_roce_hosts 1500
	drop_frames 1
	check_bytes --atomics -n 100
	expect "$(dropped_frames)" -gt 100
	expect_counter a out_of_seq_request -gt 0
	expect "$(soft_roce_counter out_of_seq_request)" -gt 0
	expect_no_damage a
}

test_rc_uc_and_ud_ping_pong_pass() {
	local gid

	soft_roce_hosts 4296
	for gid in 0 1 2; do
		each_way pair ibv_rc_pingpong -g "$gid" -m 4096 -s 10000 -c -n 50
		each_way pair ibv_uc_pingpong -g "$gid" -m 1024 -s 10000 -c -n 50
		each_way pair ibv_ud_pingpong -g "$gid" -s 4096 -c -n 50
	done
	expect_nothing_lost
}

# perftest_programs pair|cm_pair OPTION...
perftest_programs() {
	local program

	soft_roce_hosts 4296
	for program in ib_{send,write,read,atomic}_{lat,bw}; do
		each_way "$1" "$program" -F -n 50 "${@:2}"
	done
	each_way "$1" ib_atomic_bw -F -n 50 -A CMP_AND_SWAP "${@:2}"
	expect_nothing_lost
}

test_perftest_passes() {
	perftest_programs pair -x 1
}

test_perftest_passes_through_the_cm() {
	perftest_programs cm_pair -R
}

# rping_over SERVER_HOST CLIENT_HOST ipv4|ipv6
rping_over() {
	rping_pair "$1" "$2" "$("$3" "$1")" -S 20000
}

test_rping_and_udaddy_pass() {
	soft_roce_hosts 1500
	each_way rping_over ipv4
	each_way rping_over ipv6
	each_way udaddy_pair
	expect_nothing_lost
}
