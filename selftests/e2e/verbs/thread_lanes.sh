# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Threads with QPs and CQs of their own get a lane each, and nothing but speed shows it.
# timeout: 300
# slow under emulation

LANES_IN_USE='[.processes[].qps[].lane] | unique | length'
TIES=(window xrc datagram shared)

start_threads() {
	spawn threads a xroce run -- "$PROGRAMS/threads_lanes" "$@"
}

expect_lanes() {
	wait_while_running threads status_is a "$LANES_IN_USE" "$1"
}

expect_work() {
	wait_while_running threads counter_is a rx_atomic_requests -gt $(($(counter a rx_atomic_requests) + 2000))
}

end_threads() {
	expect_work
	kill -TERM "${PID[threads]}"
	finish threads
	wait_until status_is a '.processes | length' 0
}

# tie_and_untie THREADS
tie_and_untie() {
	local tie

	for tie in "${TIES[@]}"; do
		expect_lanes "$1"
		expect_work
		kill -USR1 "${PID[threads]}"
		wait_for_output threads "tied by $tie"
		expect_work
		status_is a "$LANES_IN_USE" 1 || fail "a $tie left QPs on further lanes"
		kill -USR2 "${PID[threads]}"
	done
	expect_lanes "$1"
	status_is a '.processes[].lanes' "$1" || fail 'empty lanes were not used again'
	end_threads
}

# both links
test_threads_spread_and_come_together_for_what_they_share() {
	xroce_hosts 4296
	start_threads 4 "${TIES[@]}"
	expect_lanes 4
	expect_match 'threads_lanes .*, 4 lanes' "$(on a xroce status)"
	tie_and_untie 4
}

# under_sanitizer asan|tsan
under_sanitizer() {
	local action

	xroce_hosts 4296
	for action in drop duplicate reorder; do
		on a xroce fault "$action" --probability 0.1% >/dev/null
	done
	use_sanitizer "$1"
	spawn threads a "${SANITIZED[@]}" "$PROGRAMS/threads_lanes" 3 "${TIES[@]}"
	TIME_LIMIT=90 tie_and_untie 3
}

test_moves_and_faults_are_clean_under_address_sanitizer() {
	under_sanitizer asan
}

test_moves_and_faults_are_clean_under_thread_sanitizer() {
	needs_real_speed 'its threads poll too seldom to get lanes'
	under_sanitizer tsan
}

# both links
test_every_byte_reaches_another_host_while_qps_move() {
	xroce_hosts 4296
	start_pair a b "$PROGRAMS/bytecheck" -T 3 -n 6000 -s 100000 --atomics
	wait_while_running client status_is b "$LANES_IN_USE" 3
	TIME_LIMIT=200 finish client server
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_lanes_outlive_the_daemon() {
	xroce_hosts 4296
	start_threads 3 "${TIES[@]}"
	expect_lanes 3
	# It could make no QP meanwhile.
	halt "${PID[threads]}"
	signal_daemon a KILL
	on a xroce up "$NIC"
	kill -CONT "${PID[threads]}"
	tie_and_untie 3
}

# The daemon sees no PID of theirs at first, and its successor does.
# one link: it is about the automatic device
test_lanes_outlive_the_daemon_of_another_pid_namespace() {
	two_hosts 4296
	use_socket_link
	spawn first a unshare --pid --kill-child --mount-proc sh -c 'xroce run -- sleep 1000; exit'
	wait_for_output first started
	start_threads 3 "${TIES[@]}"
	expect_lanes 3
	stop first
	wait_until status_is a '[.processes[].pid]' "[${PID[threads]}]"
	tie_and_untie 3
}

# At any one moment, some of the threads have no request under way.
stop_until_each_qp_was_answered_for() {
	halt "${PID[server]}"
	sleep 0.3
	kill -CONT "${PID[server]}"
	on b xroce stats --json |
		jq -e '[.[0].processes[].qps[] | select(.counters.rcvd_stand_ins > 5)] | length == 3' >/dev/null
}

test_a_stopped_process_keeps_the_connections_of_every_lane() {
	xroce_hosts 4296
	start_pair a b "$PROGRAMS/bytecheck" -T 3 -n 1000000 -s 100000
	wait_while_running client status_is a "$LANES_IN_USE" 3
	wait_while_running client stop_until_each_qp_was_answered_for
	wait_while_running client counter_is a sent_pkts -gt $(($(counter a sent_pkts) + 20000))
	expect_counter b req_cqe_error -eq 0
}

test_down_fails_the_qps_of_every_lane() {
	local status=0

	xroce_hosts 4296
	start_threads 3
	expect_lanes 3
	on a xroce down "$NIC"
	exit_status threads || status=$?
	expect "$status" -eq 1
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_lanes_outlive_the_daemon_beside_a_process_that_has_not_rejoined() {
	xroce_hosts 4296
	start_traffic a a
	start_threads 3 "${TIES[@]}"
	expect_lanes 3
	expect_work
	halt "${PID[threads]}" "${PID[server]}" "${PID[client]}"
	signal_daemon a KILL
	on a xroce up "$NIC"
	kill -CONT "${PID[threads]}"
	kill -USR1 "${PID[threads]}"
	wait_for_output threads 'tied by'
	expect_work
	kill -USR2 "${PID[threads]}"
	expect_lanes 3
	expect_work
}

# They take the daemon several requests to move.
# both links
test_a_thread_with_hundreds_of_qps_is_left_alone_too() {
	xroce_hosts 4296
	IDLE_QPS=300 start_threads 3
	expect_lanes 3
	end_threads
}

test_lanes_leave_half_of_the_quota_to_other_programs() {
	xroce_hosts 1500 --quota ports=4
	share_build
	spawn threads a as-user 65534 xroce run -- "$PROGRAMS/threads_lanes" 4
	expect_lanes 2
	expect_work
	run_servers_with as-user 65534 xroce run --
	run_clients_with as-user 65534 xroce run --
	pair a a ibv_rc_pingpong -g 1 -e -n 100
	expect_lanes 2
	end_threads
}

test_one_thread_with_many_cqs_keeps_one_lane() {
	xroce_hosts
	start_pair a b ib_send_bw -F -x 1 -b -q 8 -D 100
	wait_while_running client counter_is b sent_pkts -gt 100000
	status_is b '.processes[].lanes' 1 || fail 'it has more'
}

# run_thread_domains IN_USE [IN_ALL]: the lanes that each of its two rounds has before it polls.
run_thread_domains() {
	local round

	for round in 1 2; do
		wait_for_output threads "round $round is ready"
		status_is a "$LANES_IN_USE" "$1" || fail "round $round did not begin on $1 lanes"
		[[ -z ${2-} ]] || status_is a '.processes[].lanes' "$2" || fail "it has not $2 lanes in all"
		kill -USR1 "${PID[threads]}"
	done
	finish threads
}

# both links
test_thread_domains_begin_on_lanes_of_their_own_and_give_them_back() {
	xroce_hosts 4296 --quota channels=0
	share_build
	spawn threads a as-user 65534 xroce run -- "$PROGRAMS/threads_domains" 3 2
	run_thread_domains 3 4
	expect_counter a forwarded_pkts -eq 0
}

# both links
test_thread_domains_are_clean_under_thread_sanitizer() {
	xroce_hosts 4296
	use_sanitizer tsan
	spawn threads a "${SANITIZED[@]}" "$PROGRAMS/threads_domains" 3 2
	run_thread_domains 3 4
}

# both links
test_thread_domains_that_get_no_port_share_the_first_lane() {
	xroce_hosts 1500 --quota ports=4
	share_build
	spawn threads a as-user 65534 xroce run -- "$PROGRAMS/threads_domains" 3 2
	run_thread_domains 2
}
