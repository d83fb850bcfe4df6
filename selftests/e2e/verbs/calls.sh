# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The verbs interface, through programs of our own.
# timeout: 240
# slow under emulation

# api_hosts [OPTION...]: the hosts that verbs_api needs.
api_hosts() {
	xroce_hosts 4296 "$@"
	add_cable 1500 a eth1 b eth1
	on b ip link set eth1 up
	on a ip link set eth1 up
	on a ip address add 203.0.113.1/24 dev eth1
	wait_until has_link_local_address a eth1
	# As root, and so on XDP: a user has only one socket device.
	if kernel_allows_xdp; then
		on a "$BUILD/xroce" up --name xroce1 eth1
	else
		export NO_SECOND_DEVICE=1
	fi
	PEER_NAMESPACE=/run/netns/$(namespace b)
	export PEER_NAMESPACE
}

test_api() {
	api_hosts
	TIME_LIMIT=220 verbs a "$PROGRAMS/verbs_api" "${API_TESTS:-*}"
}

# both links
test_the_daemon_sends_the_delayed_ack_of_a_receiver_on_the_same_host() {
	needs_real_speed 'no receiver answers soon enough for its ACK to be delayed'
	api_hosts "$NO_MEMORY_LINK"
	TIME_LIMIT=220 verbs a "$PROGRAMS/verbs_api" '*ends_without_exit*'
}

# debug_log COMMAND...: the library's lines, without their prefix.
debug_log() {
	verbs a env XROCE_LOG=debug "$@" 2>&1 | sed -n 's/^xroce\[[0-9]*\]: //p'
}

# one link: a user has one socket device
test_the_log_names_the_verb_that_the_program_called() {
	local log

	api_hosts
	log=$(debug_log "$PROGRAMS/verbs_api" '*dead_daemon*')
	expect_match '^ibv_create_ah: the daemon of xroce1 is not running' "$log"
	log+=$'\n'$(debug_log "$PROGRAMS/verbs_api" '*refuse*')
	log+=$'\n'$(debug_log "$PROGRAMS/cm_cases" "$(ipv4 a)" misuse ports)
	expect_match '^ibv_post_send: ' "$log"
	expect_match '^rdma_bind_addr: ' "$log"
	expect "$(grep -vE '^(ibv_\w+|rdma_\w+|rsocket|error|\w+ thread): ' <<<"$log")" = ''
}

test_destroying_a_qp_at_a_full_link_holds_up_no_other_thread() {
	xroce_hosts
	on a tc qdisc add dev "$NIC" root tbf rate 100mbit burst 128k limit 1g || kernel_lacks tbf
	verbs a "$PROGRAMS/full_link" "::ffff:$(ipv4 b)"
}

test_logging_adds_no_cancellation_point() {
	xroce_hosts
	verbs a env XROCE_LOG=debug "$PROGRAMS/verbs_api" '*cancellation*'
}

test_four_threads_get_right_results() {
	xroce_hosts
	verbs a "$PROGRAMS/threads"
}

test_four_threads_are_clean_under_thread_sanitizer() {
	xroce_hosts
	use_sanitizer tsan
	TIME_LIMIT=220 on a "${SANITIZED[@]}" "$PROGRAMS/threads"
}

# run_waiters [OPTION...]
run_waiters() {
	xroce_hosts 1500 "$@"
	verbs a "$PROGRAMS/threads_waiters"
	use_sanitizer tsan
	on a "${SANITIZED[@]}" "$PROGRAMS/threads_waiters"
}

# both links
test_blocked_threads_get_every_event_that_packets_raise() {
	run_waiters "$NO_MEMORY_LINK"
}

test_blocked_threads_get_every_event_that_posts_raise() {
	run_waiters
}

test_lost_memory_fails_the_request_and_a_real_fault_still_kills() {
	local status=0

	xroce_hosts
	ulimit -c 0
	spawn program a xroce run -- "$PROGRAMS/lost_memory"
	exit_status program || status=$?
	expect_match 'every request failed as it should' "$(output program)"
	expect "$(kill -l "$status")" = SEGV
	expect_counter a resp_remote_access_errors -ge 32
}

test_a_programs_fault_handler_gets_only_its_own_faults() {
	xroce_hosts
	verbs a "$PROGRAMS/lost_memory" early
	verbs a "$PROGRAMS/lost_memory" late
}
