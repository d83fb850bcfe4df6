# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Clients, daemons, links and interfaces that go away.

descriptors_are_at_most() {
	(($(find "/proc/$(daemon_pid a)/fd" -mindepth 1 | wc -l) <= $1))
}

test_killed_clients_leave_nothing_behind() {
	local descriptors mode modes=('')

	! on_xdp || modes+=(--direct)
	xroce_hosts
	descriptors=$(find "/proc/$(daemon_pid a)/fd" -mindepth 1 | wc -l)
	for mode in "${modes[@]}"; do
		for _ in {1..20}; do
			start_listener listener a xroce run ${mode:+"$mode"} -- "$PROGRAMS/datagram"
			stop listener
		done
	done
	! on_xdp || wait_until ports_are a 1
	wait_until status_is a .processes '[]'
	verbs b "$PROGRAMS/datagram" "$(ipv4 a)" "$QPN"
	expect_counter a "$(! on_xdp || echo xdp_)drop_unknown_qp" -eq 1
	wait_until descriptors_are_at_most "$descriptors"
}

# one link: it is about XDP
test_a_port_goes_with_its_process_though_a_child_holds_it() {
	xroce_hosts
	spawn parent a "$PROGRAMS/unruly" child
	finish parent
	wait_until ports_are a 1
}

# one link: it is about XDP
test_delayed_acks_are_sent_once_when_their_session_ends() {
	xroce_hosts
	spawn dead a "$PROGRAMS/unruly" leave
	spawn live a "$PROGRAMS/unruly" leave
	wait_for_output dead ^ready
	wait_for_output live ^ready
	expect_counter b xdp_drop_unknown_qp -eq 0
	stop dead KILL
	expect_counter b xdp_drop_unknown_qp -eq 1
	expect_counter a inherited_acks -eq 1
	expect_counter a guard_sent -eq 1
	on a xroce down "$NIC"
	expect_counter b xdp_drop_unknown_qp -eq 2
}

test_the_counters_of_finished_clients_stay_in_the_totals() {
	xroce_hosts
	pair a b ibv_rc_pingpong -g 1 -e -n 100
	wait_until status_is a .processes '[]'
	expect_counter a rcvd_msgs -eq 100
	on_xdp || return 0
	signal_daemon a KILL
	on a xroce up "$NIC"
	expect_counter a rcvd_msgs -eq 100
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_traffic_outlives_the_daemon_and_the_next_adopts_it() {
	local qps

	xroce_hosts
	start_traffic a b
	qps=$(device_status a '[.processes[].qps[].qpn]')
	for _ in 1 2; do
		signal_daemon a KILL
		expect_traffic b
		on a xroce up "$NIC"
		wait_until status_is a '[.processes[].qps[].qpn]' "$qps"
		expect_traffic a
	done
	stop server
	wait_until ports_are a 1
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_an_adopted_client_keeps_its_groups_and_can_use_the_daemon() {
	xroce_hosts
	start_listener listener a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	signal_daemon a KILL
	verbs b "$PROGRAMS/datagram" -i 1 239.1.2.3 0xffffff
	wait_for_output listener '^id=1 '
	on a xroce up "$NIC"
	verbs a "$PROGRAMS/datagram" -i 2 239.1.2.3 0xffffff
	wait_for_output listener '^id=2 '

	# A reply needs the daemon to resolve the sender.
	start_listener echo a xroce run --direct -- "$PROGRAMS/datagram" -r
	signal_daemon a KILL
	on a xroce up "$NIC"
	verbs b "$PROGRAMS/datagram" -r "$(ipv4 a)" "$QPN"
	# Past the command's own check, to the daemon's.
	expect_failure 'in direct mode' verbs a env XROCE_LOG=debug XROCE_DIRECT=1 "$PROGRAMS/datagram"
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_a_client_out_of_descriptors_comes_back_once_it_has_some() {
	local unused=0

	xroce_hosts
	start_listener echo a env XROCE_LOG=debug xroce run -- "$PROGRAMS/datagram" -r
	while [[ -L /proc/${PID[echo]}/fd/$unused ]]; do
		unused=$((unused + 1))
	done
	prlimit --pid "${PID[echo]}" --nofile="$unused:"
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_for_output echo 'too few descriptors|is gone'
	prlimit --pid "${PID[echo]}" --nofile=256:
	verbs b "$PROGRAMS/datagram" -r "$(ipv4 a)" "$QPN"
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_a_client_out_of_memory_comes_back_once_it_has_some() {
	xroce_hosts
	start_listener echo a env XROCE_LOG=debug xroce run -- "$PROGRAMS/datagram" -r
	prlimit --pid "${PID[echo]}" --as=4096:
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_for_output echo 'too little memory|is gone'
	prlimit --pid "${PID[echo]}" --as=unlimited:
	verbs b "$PROGRAMS/datagram" -r "$(ipv4 a)" "$QPN"
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_clients_that_die_unseen_or_before_they_come_back_are_forgotten() {
	xroce_hosts
	start_listener early a xroce run -- "$PROGRAMS/datagram"
	start_listener late a xroce run -- "$PROGRAMS/datagram"
	halt "${PID[late]}"
	signal_daemon a KILL
	stop early
	on a xroce up "$NIC"
	wait_until status_is a '[.processes[].pid]' "[${PID[late]}]"
	stop late
	wait_until status_is a .processes '[]'
	verbs b "$PROGRAMS/datagram" "$(ipv4 a)" "$QPN"
	expect_counter a xdp_drop_unknown_qp -eq 1
}

# one link: it is about XDP
test_down_restores_the_host_after_a_crash() {
	local before adopt

	two_hosts
	before=$(host_state a)
	for adopt in false true; do
		on a xroce up "$NIC"
		start_listener listener a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
		signal_daemon a KILL
		! $adopt || on a xroce up "$NIC"
		on a xroce down "$NIC"
		expect_host_state a "$before"
		expect "$(ls /run/xroce)" = lock
		stop listener
	done
}

test_transfers_resume_after_the_link_flaps() {
	xroce_hosts
	start_pair a b ib_write_bw -x 1 -u 20 -s 4096 -t 1 --run_infinitely
	expect_traffic a
	on a ip link set "$NIC" down
	wait_until status_is b .state '"DOWN"'
	on a ip link set "$NIC" up
	wait_until status_is b .state '"ACTIVE"'
	expect_traffic a
	expect_counter b req_cqe_error -eq 0
}

expect_fatal_event_after() {
	xroce_hosts
	spawn watcher a stdbuf -oL xroce run -- ibv_asyncwatch
	wait_for_output watcher 'async event FD'
	start_traffic a b
	"$@"
	wait_for_output watcher IBV_EVENT_DEVICE_FATAL
	! exit_status server || fail 'the transfer ended well without a device'
	wait_until has_no_daemon a
	ports_are a 0
}

# check
test_programs_get_the_fatal_event_when_the_interface_goes() {
	expect_fatal_event_after on a ip link delete "$NIC"
	wait_until has_no_daemon b
	! on_xdp || expect "$(ls /run/xroce)" = lock
}

# check
test_programs_get_the_fatal_event_when_the_device_is_taken_down() {
	expect_fatal_event_after on a xroce down "$NIC"
}
