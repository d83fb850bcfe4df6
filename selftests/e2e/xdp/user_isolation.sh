# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What one user cannot do to the host, to the daemon or to another user.
# one link: it keeps the users of an XDP device apart

# expect_refusal frame|gso CASE COUNTER
expect_refusal() {
	local before
	before=$(counter a "guard_drop_$3")

	on a "$PROGRAMS/unruly" "$1" "$2"
	expect_counter a "guard_drop_$3" -eq $((before + 1))
}

# The frames are for a QP that b does not have, so b counts each that arrives.
expect_only_honest_frames_to_arrive() {
	on a "$PROGRAMS/unruly" frame honest
	on a "$PROGRAMS/unruly" gso honest
	expect_counter b xdp_drop_unknown_qp -eq 5
	expect_counter a guard_sent -eq 2
	expect "$(nonzero_counters b 'xdp_(drop|delivered)')" = xdp_drop_unknown_qp=5
}

test_the_guard_lets_out_only_honest_roce() {
	local form

	xroce_hosts
	split_gso_buffers
	expect_refusal frame other-port not_roce
	for form in frame gso; do
		expect_refusal "$form" foreign-address foreign_source
		expect_refusal "$form" foreign-vlan foreign_source
		expect_refusal "$form" priority-tag foreign_source
		expect_refusal "$form" foreign-qp source_qp
		expect_refusal "$form" too-long too_long
	done
	expect_refusal frame to-qp-1 reserved_qp
	expect_refusal gso to-qp-1 mixed_train
	expect_only_honest_frames_to_arrive
}

test_tags_and_socket_options_smuggle_nothing() {
	xroce_hosts 1500 --priority-tag
	split_gso_buffers
	expect_refusal frame two-tags not_roce
	expect_refusal frame service-tag not_roce
	expect_refusal gso ip-options not_roce
	# These do not even reach the guard.
	on a "$PROGRAMS/unruly" gso unlabelled
	expect_match refused "$(on a "$PROGRAMS/unruly" gso elsewhere)"
	expect_only_honest_frames_to_arrive
}

# A slow qdisc holds the packets while their sender readdresses them to QP 1, which b would take.
test_lent_pages_cannot_change_a_gso_buffer_after_the_check() {
	local way arrived=0

	xroce_hosts
	on a tc qdisc replace dev "$NIC" root tbf rate 40kbit burst 400 limit 100kb
	for way in splice zero-copy; do
		on a "$PROGRAMS/unruly" gso "$way"
		expect_counter b xdp_drop_unknown_qp -eq $((arrived += 4))
	done
	expect "$(counter b xdp_delivered)" -eq 0
}

test_a_user_sees_neither_the_frames_nor_the_details_of_another() {
	# In generic mode the guard hands frames in past the interfaces' counters.
	xroce_hosts 1500 --native
	share_build
	start_listener other a as-user 1002 xroce run -- "$PROGRAMS/datagram"
	start_listener owner a as-user 1001 xroce run -- "$PROGRAMS/datagram"
	verbs b "$PROGRAMS/datagram" -i 1 "$(ipv4 a)" "$QPN"
	on a as-user 1003 xroce run -- "$PROGRAMS/datagram" -i 2 "$(ipv4 a)" "$QPN"
	wait_for_output owner '^id=1 '
	wait_for_output owner '^id=2 '
	wait_until ports_are a 3
	# Nothing at all has entered the other port, so nothing can be in its memory.
	expect "$(on a ip -json -stats link | jq -c 'map(select(.ifname | startswith("xroce")) |
		.stats64.tx.packets) | sort')" = '[0,0,2]'
	expect "$(on a as-user 1002 xroce status --json |
		jq -c '.[0] | [[.processes[].uid], .other_processes]')" = '[[1002],1]'
	expect_failure root on a as-user 1002 xroce capture -w -
}

test_the_hosts_own_stack_cannot_send_into_a_port() {
	local link

	xroce_hosts
	start_listener member a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	for link in xroce0{p0,p1,m0,m1}; do
		expect_failure '1 packets transmitted, 0 received' \
			on a ping -c 1 -W 0.1 -I "$link" 198.51.100.9
		expect "$(on a ip -json -stats link show "$link" | jq '.[0].stats64.tx.packets')" -eq 0
	done
}

# udp_from_a UID ADDRESS PORT SIZE
udp_from_a() {
	on a as-user "$1" bash -c "dd if=/dev/zero bs=$4 count=1 status=none >/dev/udp/$2/$3"
}

test_a_users_udp_socket_cannot_reach_roces_port() {
	local address size refused=0

	xroce_hosts
	share_build
	for address in "$(ipv4 b)" "$(ipv6 b)"; do
		on a ping -q -c 1 "$address"
		# The second is sent in fragments.
		for size in 100 3000; do
			udp_from_a 1001 "$address" 4792 "$size"
			udp_from_a 0 "$address" 4791 "$size"
			expect "$(counter a guard_drop_socket)" -eq "$refused"
			udp_from_a 1001 "$address" 4791 "$size" || true
			expect_counter a guard_drop_socket -eq $((++refused))
		done
	done
	rping_pair b a "$(ipv4 b)"
}

test_every_user_sends_gso_buffers() {
	xroce_hosts
	share_build
	run_servers_with as-user 1001 xroce run --
	run_clients_with as-user 1002 xroce run --
	pair a b ibv_rc_pingpong -g 1 -s 20000 -e -c -n 20
	expect_counter a sent_trains -ge 20
	expect_counter b sent_trains -ge 20
}

test_a_user_at_every_quota_leaves_room_for_the_others() {
	xroce_hosts 1500 --quota ports=8
	share_build
	spawn greedy a as-user 1001 "$PROGRAMS/unruly" quotas
	TIME_LIMIT=90 wait_for_output greedy ready
	expect_match '^65536 QP numbers: .*quota' "$(output greedy)"
	expect_match '^8 ports: .*quota' "$(output greedy)"
	expect_match '^1024 connections: .*quota' "$(output greedy)"
	run_servers_with as-user 1002 xroce run --
	pair a b ibv_rc_pingpong -g 1 -e -n 20

	stop greedy
	wait_until ports_are a 1
	run_servers_with as-user 1001 xroce run --
	pair a b ibv_rc_pingpong -g 1 -e -n 20
}

test_a_program_that_has_ended_leaves_its_quota_to_the_next() {
	local quota

	for quota in ports=1 memory=20; do
		xroce_hosts 1500 --quota "$quota"
		[[ -d $WORK/build ]] || share_build
		start_listener listener b xroce run -- "$PROGRAMS/datagram" -r
		# shellcheck disable=SC2016
		on a as-user 1001 xroce run -- sh -ec 'for _ in $(seq 10); do "$@"; done' - \
			"$PROGRAMS/datagram" -r "$(ipv4 b)" "$QPN"
		tear_down
	done
}

test_the_memory_of_deleted_ports_counts_until_it_is_released() {
	xroce_hosts 1500 --quota memory=100
	share_build
	on a as-user 1001 "$PROGRAMS/unruly" hoard
}

test_clients_that_stall_or_flood_hold_nobody_up() {
	xroce_hosts
	share_build
	spawn staller a as-user 1001 "$PROGRAMS/unruly" stall
	spawn flooder a as-user 1002 "$PROGRAMS/unruly" flood
	wait_for_output staller ready
	wait_for_output flooder ready
	on a ip address add 198.51.100.1/24 dev "$NIC"
	pair a b ibv_rc_pingpong -g 1 -e -n 20
	! has_exited flooder || fail 'the flood ended early'
	on a xroce down "$NIC"
	ports_are a 0
}

daemon_wakeups() {
	awk '/^voluntary_ctxt_switches/ { print $2 }' "/proc/$(daemon_pid a)/status"
}

daemon_rests() {
	local before

	before=$(daemon_wakeups)
	sleep 0.5
	(($(daemon_wakeups) - before < 10))
}

test_a_userfaultfd_that_cannot_be_read_does_not_keep_the_daemon_busy() {
	! "$PROGRAMS/no_userfaultfd" || skip 'userfaultfd is not available'
	xroce_hosts
	share_build
	spawn client a as-user 1001 "$PROGRAMS/unruly" userfaultfd
	wait_for_output client ready
	wait_until daemon_rests
}

test_a_client_that_lies_gains_nothing() {
	xroce_hosts
	share_build
	start_listener victim a as-user 1001 xroce run -- "$PROGRAMS/datagram" -r
	spawn liar a as-user 1002 "$PROGRAMS/unruly" lie "$QPN"
	wait_for_output liar ready
	expect "$(device_status a "[.processes[] | select(.uid == 1002) | .qps[] | [.qpn == $QPN, .type]]")" = \
		'[[false,"unknown"]]'
	verbs b "$PROGRAMS/datagram" -r "$(ipv4 a)" "$QPN"
}

test_the_daemon_keeps_four_capabilities() {
	local status

	xroce_hosts
	status=$(cat "/proc/$(daemon_pid a)/status")
	# net_admin, net_raw, ipc_lock and sys_admin
	expect_match '^CapPrm:\s+0+207000$' "$status"
	expect_match '^NoNewPrivs:\s+1$' "$status"
}

test_qp_numbers_are_hard_to_guess() {
	local qpns bit

	xroce_hosts
	qpns=$(on a "$PROGRAMS/unruly" qpns 1000)
	expect "$(sort -u <<<"$qpns" | wc -l)" -eq 1000
	# Each bit differs from the last number's about half the time.
	for bit in {0..23}; do
		awk -v unit=$((1 << bit)) '{ bit = int($1 / unit) % 2; flips += bit != last; last = bit }
			END { exit flips < 350 || flips > 650 }' <<<"$qpns" || fail "bit $bit has a pattern"
	done
}
