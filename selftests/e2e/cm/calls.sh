# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# librdmacm's interface, through the stories of selftests/programs/cm_cases.
# slow under emulation

# stories HOST ADDRESS STORY...
stories() {
	verbs "$1" "$PROGRAMS/cm_cases" "${@:2}"
}

test_private_data_arrives_whole_and_a_byte_more_is_refused() {
	xroce_hosts
	stories a "$(ipv4 a)" private_data datagram_private_data
	stories a "$(ipv6 a)" private_data datagram_private_data
}

test_no_listener_is_status_8_and_rejection_28() {
	xroce_hosts
	stories b "$(ipv4 a)" no_listener
	stories a "$(ipv4 a)" no_listener rejection unseen_request_dies_with_its_listener \
		synchronous_endpoints
}

test_connections_behave_as_in_linux() {
	xroce_hosts
	stories a "$(ipv4 a)" parameters_reach_both_qps data_before_the_rtu \
		simultaneous_disconnect_and_time_wait misuse
}

# check
test_ports_wildcards_and_loopback() {
	xroce_hosts
	stories a "$(ipv4 a)" ports wildcards_and_loopback
}

test_channels_threads_and_fork() {
	xroce_hosts
	stories a "$(ipv4 a)" epoll_and_nonblocking migration_takes_waiting_events_along \
		reader_outlives_its_channel forked_child
}

test_threads_are_clean_under_thread_sanitizer() {
	xroce_hosts
	use_sanitizer tsan
	on a "${SANITIZED[@]}" "$PROGRAMS/threads_cm" "$(ipv4 a)"
}

# both links
test_an_unreachable_peer_gives_an_event_at_the_callers_timeout() {
	xroce_hosts
	# The kernel then goes on asking for longer than the test may last.
	on a sysctl -qw "net.ipv4.neigh.$NIC.retrans_time_ms=100000"
	stories a 192.0.2.77 unreachable
}

test_a_flood_of_requests_is_bounded_by_the_backlog() {
	xroce_hosts
	spawn story a xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" backlog
	wait_for_output story ^flooded
	expect_counter a cm_drop_busy -ge 7
	expect "$(cm_ids a REQ_RECEIVED)" -eq 3
	resume story
	finish story
}

# one link: a socket device serves one user
test_users_have_a_quota_and_no_privileged_ports() {
	xroce_hosts
	share_build
	on a as-user 1001 xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" privileged_ports
	spawn greedy a as-user 1001 xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" quota
	wait_for_output greedy ^full
	on a as-user 1002 xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" private_data
	expect "$(on a as-user 1002 xroce status --json | jq '.[0].cm_ids | length')" -eq 0
	resume greedy
	finish greedy
	rping_pair a b "$(ipv4 a)" -p 20
}

# one link: a user has one socket device
test_a_wildcard_listens_on_every_device_and_on_later_ones() {
	xroce_hosts
	serve_cm server a "$PROGRAMS/cm_load" listen :: 3
	add_host c
	add_cable 1500 a eth1 c "$NIC"
	on a ip link set eth1 up
	on a ip address add 198.51.100.1/24 dev eth1
	configure_host c 198.51.100. 2001:db8:1::
	wait_for_links c
	wait_until has_link_local_address a eth1
	on c xroce up "$NIC"
	on a xroce up eth1
	wait_until cm_ids_are a LISTEN 2

	verbs b "$PROGRAMS/cm_load" connect "$(ipv4 a)" 1
	verbs c "$PROGRAMS/cm_load" connect 198.51.100.1 1
	verbs a "$PROGRAMS/cm_load" connect 198.51.100.1 1
	finish server
	rping_pair c a "$(ipv4 c)"
	on a xroce down eth1
}

context_switches() {
	cat "/proc/${PID[$1]}/task/"*/status | awk '/ctxt_switches/ { sum += $2 } END { print sum }'
}

sleeps_for_a_second() {
	local before
	before=$(context_switches "$1")

	sleep 1
	[[ $(context_switches "$1") == "$before" ]]
}

test_idle_ends_never_wake() {
	xroce_hosts
	serve_cm server a "$PROGRAMS/cm_load" listen 0.0.0.0
	spawn client b xroce run -- "$PROGRAMS/cm_load" hold "$(ipv4 a)" 1
	wait_for_output client connections
	wait_until sleeps_for_a_second server
	wait_until sleeps_for_a_second client
}

# both links
test_endpoints_take_as_many_descriptors_as_in_linux() {
	xroce_hosts
	stories a "$(ipv4 a)" an_endpoint_takes_three_descriptors
}

test_a_disconnect_does_not_overtake_the_last_completion() {
	xroce_hosts
	stories a "$(ipv4 a)" a_disconnect_waits_for_the_next_poll \
		a_disconnect_comes_though_no_poll_does a_deferred_disconnect_crosses_the_programs_own \
		a_deferred_disconnect_outlives_the_qp_and_goes_with_the_id a_poll_ends_the_deferral_early \
		an_id_is_destroyed_as_its_disconnect_comes
}

test_disconnecting_flushes_the_qp_in_every_state() {
	xroce_hosts
	stories a "$(ipv4 a)" disconnect_fails_the_qp_in_every_state
}
