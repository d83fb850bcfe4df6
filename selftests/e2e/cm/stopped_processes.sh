# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The connection manager, for processes that are stopped. unit/cm/rules has stops of an hour.
# slow under emulation
# both links

test_no_event_is_lost() {
	xroce_hosts
	verbs a "$PROGRAMS/cm_cases" "$(ipv4 a)" both_sides_stop_at_each_step
	verbs a "$PROGRAMS/cm_cases" "$(ipv4 a)" requests_pile_up_for_a_stopped_listener
}

story_is_stopped() {
	[[ $(ps -o state= -p "${PID[story]}") == T ]]
}

test_a_stop_does_not_count_against_the_resolvers_timeout() {
	xroce_hosts
	on a sysctl -qw "net.ipv4.neigh.$NIC.retrans_time_ms=100000"
	spawn story a xroce run -- "$PROGRAMS/cm_cases" 192.0.2.77 a_stop_outlasts_the_resolvers_timeout
	wait_while_running story story_is_stopped
	sleep 3.1
	on a sh -c "kill -CONT ${PID[story]}; sleep 0.1
		ip neighbour replace 192.0.2.77 lladdr 02:00:00:00:00:77 dev $NIC"
	finish story
}
