# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# perftest, which shows that programs finish but checks no data.
# timeout: 300
# slow under emulation

# six_programs MTU CLIENT_HOST OPTION...: each must reach a last size of 8 MiB.
six_programs() {
	local program

	xroce_hosts "$1"
	for program in ib_{send,write,read}_{lat,bw}; do
		TIME_LIMIT=200 disguised clock pair a "$2" "$program" -F -x 1 "${@:3}"
		expect_match '^ *8388608 ' "$(output client)"
		expect_match "Mtu +: $(($1 == 1500 ? 1024 : 4096))\[B\]" "$(output client)"
	done
	expect_no_damage a b
	tear_down
}

test_every_size_finishes_at_mtu_1500() {
	six_programs 1500 b -a -n 5
}

test_every_size_finishes_at_mtu_4296() {
	six_programs 4296 b -a -n 5
}

test_the_largest_size_finishes_within_a_host() {
	six_programs 1500 a -s 8388608 -n 5
}

test_every_size_finishes_within_a_host() {
	slow "it keeps two CPUs busy for ten seconds"
	six_programs 1500 a -a -n 5
	six_programs 4296 a -a -n 5
}

test_atomics_finish() {
	local program operation

	xroce_hosts
	for program in ib_atomic_{lat,bw}; do
		for operation in FETCH_AND_ADD CMP_AND_SWAP; do
			disguised clock pair a b "$program" -F -x 1 -n 100 -A "$operation"
		done
	done
	expect_counter a rx_atomic_requests -eq 400
}

test_other_modes_finish() {
	xroce_hosts 4296
	disguised clock pair a b ib_send_bw -F -x 1 -n 100 --bidirectional
	disguised clock pair a b ib_send_bw -F -x 1 -n 100 --events
	disguised clock pair a b ib_send_bw -F -x 1 -n 100 --use-srq --qp 4
	disguised clock pair a b ib_write_bw -F -x 1 -n 128 -s 64 --post_list 16 --inline_size 64
	disguised clock pair a b ib_write_bw -F -x 1 -n 10 -s 4096 --qp 200 --noPeak
	disguised clock pair a b ib_send_lat -F -x 1 -n 100 -c UC
	disguised clock pair a b ib_send_lat -F -x 1 -n 100 -c UD
}

test_full_size_datagrams_all_arrive() {
	local count=200

	xroce_hosts 4296
	# UD has no flow control, so all must fit, in as little as 208 KiB.
	! has_small_receive_buffer a || count=40
	disguised clock pair a b ib_send_bw -F -x 1 -c UD -s 4096 -m 4096 -n "$count"
	expect_counter a rcvd_bytes -eq $((count * 4096))
}

# A datagram may find the ring full, and the server then waits for ever, so only the client counts.
test_none_of_a_million_datagrams_is_dropped_for_its_size() {
	slow "it keeps two CPUs busy for ten seconds"
	xroce_hosts 4296
	start_pair a b ib_send_bw -F -c UD -s 4096 -n 1000000 -i 1 -m 4096 --noPeak
	TIME_LIMIT=200 wait_for_output client '^ *4096 +1000000 '
	expect_counter b sent_pkts -eq 1000000
	expect_counter a rcvd_bytes -ge 4096
	expect_counter b drop_send_failed -eq 0
	expect_no_damage a b
}

test_sizes_that_split_a_frame_finish() {
	local size

	xroce_hosts 4296
	for size in 976 3765 3767 3769 3771 4096; do
		disguised clock pair a b ib_write_lat -F -i 1 -x 1 -n 5 -s "$size"
	done
}

# one link: a socket device serves one user
test_four_unprivileged_users_write_at_once() {
	local user

	xroce_hosts 4296
	share_build
	for user in 20001 20002 20003 20004; do
		spawn "server-$user" a as-user "$user" xroce run -- ib_write_bw -F -x 1 -n 1000 -p "$user"
		wait_for_listener "server-$user"
	done
	for user in 20001 20002 20003 20004; do
		spawn "client-$user" b as-user "$user" xroce run -- ib_write_bw -F -x 1 -n 1000 -p "$user" \
			"$(ipv4 a)"
	done
	finish {client,server}-2000{1,2,3,4}
	expect_counter a rx_write_requests -eq 4000
	expect_counter b sent_trains -gt 0
}
