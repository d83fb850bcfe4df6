# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# A process that a signal or a debugger holds keeps its connections, and a dead one does not.
# timeout: 240
# slow under emulation

# shellcheck source=selftests/lib/stopping.sh
source "$ROOT/selftests/lib/stopping.sh"

# check
test_every_kind_of_request_waits_for_a_stopped_process() {
	xroce_hosts
	outlast_stop b before
	expect_counter a sent_stand_ins -gt 0
	expect_counter b rcvd_stand_ins -gt 0
	outlast_stop a before
	expect_no_damage a b
}

test_a_read_waits_in_the_middle_of_its_responses() {
	xroce_hosts
	outlast_stop b midway
}

test_a_thousand_qps_wait_though_their_requests_overflow_the_link() {
	xroce_hosts
	outlast_stop b -q 1024 before
}

# one link: direct mode needs XDP
test_a_direct_process_is_answered_for() {
	xroce_hosts
	run_servers_with xroce run --direct --
	outlast_stop b before
}

# one link: direct mode needs XDP
test_a_direct_process_is_answered_for_by_the_next_daemon() {
	xroce_hosts
	run_servers_with xroce run --direct --
	start_pair a b ib_write_bw -F -N -x 1 -s 1000 -t 4 -n 100000000
	wait_until counter_is a rcvd_msgs -gt 0
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_until counter_is a rcvd_msgs -gt "$(counter a rcvd_msgs)"
	halt "${PID[server]}"
	sleep 2
	kill -CONT "${PID[server]}"
	expect_counter b rcvd_stand_ins -gt 0
	wait_until counter_is b sent_msgs -gt "$(counter b sent_msgs)"
	expect_counter b req_cqe_error -eq 0
}

# stand_ins ARGUMENT...: prints the kinds that a sends: opcode, syndrome and PSN.
stand_ins() {
	start_capture a
	outlast_stop b "$@" before
	stop_capture
	decode 'infiniband.bth.a == 1 && infiniband.aeth' infiniband.bth.opcode infiniband.aeth.syndrome \
		infiniband.bth.psn | sort -u
}

test_the_nak_names_the_first_psn_not_executed() {
	bridged_hosts 1500 a b
	start_xroce
	expect_match '^17 50 1001$' "$(stand_ins)"
}

test_a_peer_that_counts_rnr_naks_gets_none() {
	bridged_hosts 1500 a b
	start_xroce
	expect "$(stand_ins -r 0 | cut -d ' ' -f 1 | sort -u)" = 16
}

test_rdma_cm_knows_the_peers_rnr_retry() {
	xroce_hosts
	verbs a "$PROGRAMS/stopped_server" asked "$(ipv4 a)"
}

test_a_process_that_dies_is_noticed_though_a_child_has_its_descriptors() {
	local scene

	xroce_hosts
	for scene in before orphan; do
		start_stopped_server b "$scene"
		wait_until counter_is b rcvd_stand_ins -gt "$(counter b rcvd_stand_ins)"
		stop server
		TIME_LIMIT=10 exit_status client && fail 'the client succeeded'
		expect_match 'transport retry counter exceeded' "$(output client)"
	done
}

# one link: a device has one user
test_the_daemon_answers_another_user_only_for_the_processs_own_qps() {
	local before

	xroce_hosts
	share_build
	run_servers_with nobody xroce run --
	outlast_stop a before
	start_stopped_server a forged
	before=$(counter a sent_stand_ins)
	TIME_LIMIT=10 exit_status client && fail 'the client succeeded'
	expect_match 'transport retry counter exceeded' "$(output client)"
	expect "$(counter a sent_stand_ins)" -eq "$before"
}

test_without_stand_ins_only_the_same_hosts_peers_wait() {
	xroce_hosts 1500 --no-stand-ins
	outlast_stop a before
	start_stopped_server b before
	TIME_LIMIT=10 exit_status client && fail 'the client succeeded'
	expect_match 'transport retry counter exceeded' "$(output client)"
	expect_counter a sent_stand_ins -eq 0
}

# both links
test_processes_that_starve_each_other_lose_no_connection() {
	xroce_hosts 4296
	verbs a taskset -c 0 "$PROGRAMS/all_to_all" -w -t 8 64 2
}

# alone: it starves every other process
test_250_processes_that_all_talk_lose_no_connection() {
	slow '62,500 QPs'
	xroce_hosts 4296
	TIME_LIMIT=200 verbs a "$PROGRAMS/all_to_all" -w -t 14 250 2
}

daemon_has_a_request() {
	[[ $(on a ss -Hx state established | awk '$1 == "u_seq" && $2 > 0') ]]
}

# The daemon has steered a QP to another lane, and the process has yet to hear so.
hold_target_in_a_move() {
	start_shared_word 2 a b
	halt "$(daemon_pid a)"
	kill -USR1 "${PID[target]}"
	wait_until daemon_has_a_request
	stop_process target
	kill -CONT "$(daemon_pid a)"
}

# both links
test_peers_wait_for_a_process_that_is_stopped_while_qps_change_lanes() {
	xroce_hosts
	hold_target_in_a_move
	write_word 1
	write_word 2
	sleep 2
	kill -CONT "${PID[target]}"
	finish writer1 writer2
	wait_for_output target window
}

test_a_verb_outlasts_a_stop_that_is_longer_than_its_wait_for_the_daemon() {
	xroce_hosts
	hold_target_in_a_move
	sleep 31
	kill -CONT "${PID[target]}"
	wait_for_output target window
}

daemon_sleeps() {
	local before
	before=$(grep ctxt_switches "/proc/$1/status")

	sleep 0.5
	[[ $(grep ctxt_switches "/proc/$1/status") == "$before" ]]
}

test_the_daemon_rests_once_nothing_waits() {
	xroce_hosts
	start_stopped_server b before
	wait_until counter_is a sent_stand_ins -gt 0
	# Its daemon too, which would otherwise stand in for it.
	halt "${PID[client]}" "$(daemon_pid b)"
	kill -CONT "${PID[server]}"
	wait_until daemon_sleeps "$(daemon_pid a)"
	kill -CONT "${PID[client]}" "$(daemon_pid b)"
	finish client server
}

# at_breakpoint SIDE PROGRAM: the server or the client stays at a breakpoint for longer than its
# peer's retries would last, or with XROCE_SLOW_TESTS for a minute.
at_breakpoint() {
	local seconds=2 host=a

	[[ $2 != rping ]] || seconds=6
	[[ $1 == server ]] || host=b
	[[ -z ${XROCE_SLOW_TESTS:-} ]] || seconds=60
	xroce_hosts
	debugger "$seconds"
	"run_${1}s_with" "${DEBUGGER[@]}"
	"start_$2"
	TIME_LIMIT=200 finish client server
	expect_match 'returned from syscall' "$(output "$1")"
	expect_counter "$host" sent_stand_ins -gt $((5 * seconds))
}

listens_on_tcp() {
	[[ $(on a ss -Hltn) ]]
}

start_pingpong() {
	spawn server a "${SERVER_RUN[@]}" ibv_rc_pingpong -g 1 -c -e -n 100 -s 1000
	wait_while_running server listens_on_tcp
	spawn client b "${CLIENT_RUN[@]}" ibv_rc_pingpong -g 1 -c -e -n 100 -s 1000 "$(ipv4 a)"
}

start_rping() {
	spawn server a "${SERVER_RUN[@]}" rping -s -a "$(ipv4 a)" -C 100 -V
	wait_while_running server cm_ids_are a LISTEN 1
	spawn client b "${CLIENT_RUN[@]}" rping -c -a "$(ipv4 a)" -C 100 -V
}

start_ucx() {
	export UCX_TLS=rc_v
	[[ ${XROCE_SLOW_TESTS:-} ]] || export UCX_RC_TIMEOUT=100ms
	spawn server a "${SERVER_RUN[@]}" ucx_perftest
	wait_while_running server listens_on_tcp
	spawn client b "${CLIENT_RUN[@]}" ucx_perftest "$(ipv4 a)" -t tag_lat -s 64 -n 200 -w 10
}

test_pingpong_outlasts_a_breakpoint_in_the_server() {
	at_breakpoint server pingpong
}

test_pingpong_outlasts_a_breakpoint_in_the_client() {
	at_breakpoint client pingpong
}

test_rping_outlasts_a_breakpoint_in_the_server() {
	at_breakpoint server rping
}

test_rping_outlasts_a_breakpoint_in_the_client() {
	at_breakpoint client rping
}

test_ucx_outlasts_a_breakpoint_in_the_server() {
	at_breakpoint server ucx
}

test_ucx_outlasts_a_breakpoint_in_the_client() {
	at_breakpoint client ucx
}
