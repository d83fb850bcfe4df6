# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Runs with different limits or sandboxes share the automatic device, whichever of them started it.
# slow under emulation
# one link: its tests bring their devices up in their own ways

# A PID namespace that ends with its wrapper. Its first process stays root, or it would not hear.
SANDBOX=(unshare --pid --kill-child --mount-proc sh -c '"$@"; exit' init)

# sandboxed NAME COMMAND...
sandboxed() {
	spawn "$1" a "${SANDBOX[@]}" xroce run -- "${@:2}"
}

# keep NAME [WRAPPER...]: a run that does nothing but last.
keep() {
	spawn "$1" a "${@:2}" xroce run -- sh -c 'echo ready; exec sleep 1000'
	wait_for_output "$1" ^ready
}

keep_sandboxed() {
	keep "$1" "${SANDBOX[@]}"
}

serving_pid() {
	on a xroce status --all --json | jq '.[] | select(.link == "sockets") | .daemon_pid' | head -n 1
}

# daemon_has FILE REGEX: of the one that serves, in /proc.
daemon_has() {
	grep -qsE "$2" "/proc/$(serving_pid)/$1"
}

is_served_by() {
	[[ $(serving_pid) == "$1" ]]
}

daemons_are() {
	[[ $(daemon_pid a | wc -l) == "$1" ]]
}

a_listens() {
	[[ $(on a ss -Hltn) ]]
}

lone_host() {
	use_socket_link
	add_host a
}

test_later_runs_do_not_have_the_descriptor_limit_of_the_first() {
	local i

	lone_host
	start_listener first a prlimit --nofile=64 xroce run -- "$PROGRAMS/datagram"
	for i in {1..12}; do
		spawn "run$i" a xroce run -- "$PROGRAMS/occupy" 1
	done
	for i in {1..12}; do
		wait_for_output "run$i" 'have a QP'
		expect_match '^1 have' "$(output "run$i")"
	done
	verbs a "$PROGRAMS/datagram" -g 1 -i 7 127.0.0.1 "$QPN"
	wait_for_output first '^id=7 '
}

test_a_run_gets_in_when_the_first_has_filled_its_daemon() {
	lone_host
	spawn first a prlimit --nofile=64 xroce run -- "$PROGRAMS/occupy" 100
	wait_for_output first 'have a QP'
	spawn second a xroce run -- "$PROGRAMS/occupy" 12
	wait_for_output second 'have a QP'
	expect "$(output second)" = '12 have a QP'
}

test_the_least_confined_daemon_serves() {
	lone_host
	keep short_lived prlimit --cpu=1000
	keep filtered "$PROGRAMS/no_userfaultfd"
	daemon_has limits '^Max cpu time +unlimited'
	keep polite nice -n 5
	daemon_has status '^Seccomp:\s0'
	keep plain
	expect "$(ps -o ni= "$(serving_pid)")" -eq "$(nice)"
	keep small prlimit --as=$((1 << 30))
	daemon_has limits '^Max address space +unlimited'
	wait_until daemons_are 5
	stop_all
	wait_until daemons_are 0
}

remove_cgroup() {
	xargs -r kill -KILL <"$1/cgroup.procs"
	wait_until rmdir "$1" 2>/dev/null
}

test_a_job_that_is_killed_or_ends_takes_only_its_own_daemon() {
	local job enter

	job=$(findmnt -nfo TARGET -t cgroup2) || skip 'cgroup2 is not mounted'
	job+=$(sed -n 's/^0:://p' /proc/self/cgroup)/${WORK##*/}
	mkdir "$job" 2>/dev/null || skip 'no cgroup can be made here'
	at_exit remove_cgroup "$job"
	lone_host
	# shellcheck disable=SC2016
	enter=(sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$job" ip netns exec "$(namespace a)")
	spawn first here "${enter[@]}" xroce run -- sh -c 'echo ready; exec sleep 1000'
	wait_for_output first ^ready
	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	xargs kill -KILL <"$job/cgroup.procs"
	wait_until daemons_are 1
	on here "${enter[@]}" xroce run -- "$PROGRAMS/datagram" -g 1 -i 7 127.0.0.1 "$QPN"
	wait_for_output listener '^id=7 '
	wait_until grep -qx "populated 0" "$job/cgroup.events"
}

test_traffic_goes_on_when_the_sandbox_of_the_daemon_ends() {
	local before

	two_hosts
	use_socket_link
	keep_sandboxed first
	before=$(device_status a '[.guid, .gids]')
	sandboxed server ibv_rc_pingpong -g 1 -e -c -n 1000000000
	wait_until a_listens
	spawn client b xroce run -- ibv_rc_pingpong -g 1 -e -c -n 1000000000 "$(ipv4 a)"
	wait_until status_is b '.processes | length' 1
	expect_traffic b
	stop first
	wait_until daemons_are 1
	expect_traffic b
	expect "$(device_status a '[.guid, .gids]')" = "$before"
	# New programs reach other hosts too, so the UDP port was kept.
	pair a b ibv_rc_pingpong -g 1 -e -n 10 -p 18516
	expect_traffic b
}

test_listeners_and_fault_rules_outlive_two_daemons() {
	lone_host
	keep_sandboxed first
	keep_sandboxed second
	sandboxed listener rping -s -a 127.0.0.1 -C 3 -V
	wait_until status_is a '.cm_ids | length' 1
	on a xroce fault drop --qp 5
	stop first
	wait_until daemons_are 2
	stop second
	wait_until daemons_are 1
	wait_until status_is a '.cm_ids | length' 1
	expect "$(device_status a '.faults | length')" -eq 1
	verbs a rping -c -a 127.0.0.1 -C 3 -V
	finish listener
}

test_handshakes_go_on_when_the_sandbox_of_the_daemon_ends() {
	lone_host
	keep_sandboxed first
	spawn story a nice xroce run -- "$PROGRAMS/cm_cases" 127.0.0.1 handshakes_go_on
	wait_for_output story '^half made'
	stop first
	wait_until daemons_are 1
	resume story
	finish story
}

test_peers_hear_of_the_processes_that_ended_with_the_daemon() {
	lone_host
	spawn server a nice xroce run -- "$PROGRAMS/cm_load" listen 127.0.0.1 3
	wait_until status_is a '.cm_ids | length' 1
	sandboxed client "$PROGRAMS/cm_load" hold 127.0.0.1 3
	wait_for_output client connections
	halt "$(serving_pid)"
	stop client
	finish server
}

test_a_peer_hears_of_a_disconnect_that_no_daemon_could_deliver() {
	lone_host
	keep_sandboxed first
	keep second nice -n 1
	spawn server a nice -n 2 xroce run -- "$PROGRAMS/cm_load" listen 127.0.0.1 3
	wait_until status_is a '.cm_ids | length' 1
	spawn client a nice -n 2 xroce run -- "$PROGRAMS/cm_load" hold 127.0.0.1 3
	wait_for_output client connections
	halt "${PID[server]}"
	stop first
	wait_until daemons_are 2
	wait_until cm_ids_are a ESTABLISHED 3
	stop client
	wait_until cm_ids_are a ESTABLISHED 0
	kill -KILL "$(serving_pid)"
	kill -CONT "${PID[server]}"
	finish server
}

test_a_call_that_its_daemon_dies_of_goes_to_the_next() {
	local step daemon

	lone_host
	for step in {1..3}; do
		keep "run$step" nice -n "$step"
	done
	spawn story a nice -n 4 xroce run -- "$PROGRAMS/cm_cases" 127.0.0.1 calls_are_asked_again
	for step in {1..3}; do
		wait_for_output story "^step $step"
		daemon=$(serving_pid)
		halt "$daemon"
		resume story
		sleep 0.2
		kill -KILL "$daemon"
	done
	finish story
}

test_the_device_outlives_a_successor_that_dies_before_it_has_standbys() {
	local first second

	lone_host
	keep first
	first=$(serving_pid)
	keep second nice -n 1
	second=$(daemon_pid a | grep -vx "$first")
	start_listener listener a nice -n 2 xroce run -- "$PROGRAMS/datagram"
	kill -KILL "$first"
	wait_until is_served_by "$second"
	halt "$second"
	# The third has tried for the device by then, and waits to enlist.
	sleep 0.5
	kill -KILL "$second"
	verbs a "$PROGRAMS/datagram" -g 1 -i 7 127.0.0.1 "$QPN"
	wait_for_output listener '^id=7 '
}

# alone: a successor waits only 3 s for a standby
test_a_successor_adds_no_socket_that_a_slow_standby_would_lack() {
	local third

	lone_host
	keep_sandboxed first
	keep_sandboxed second
	start_listener listener a nice xroce run -- "$PROGRAMS/datagram"
	third=$(ps -o pid=,ni= -p "$(daemon_pid a | xargs)" --sort=-ni | awk 'NR == 1 { print $1 }')
	spawn newcomer a nice xroce run -- sh -c 'trap "exec $*" USR1; echo ready; sleep 1000 & wait' sh \
		"$PROGRAMS/datagram"
	wait_for_output newcomer ^ready
	halt "$third"
	stop first
	resume newcomer
	sleep 0.3
	stop second
	kill -CONT "$third"
	verbs a "$PROGRAMS/datagram" -g 1 -i 7 127.0.0.1 "$QPN"
	wait_for_output listener '^id=7 '
}

has_connections_waiting() {
	(($(on a ss -Hxl | awk '$5 ~ /xroce0$/ { print $3 }') >= $1))
}

test_the_device_outlives_a_successor_that_dies_as_it_is_handed_over() {
	local first

	lone_host
	start_listener listener a nice xroce run -- "$PROGRAMS/datagram"
	first=$(serving_pid)
	halt "$first"
	spawn successor a "$WORK/build/nobody" "$WORK/build/xroced" --automatic
	# Its first connection only looks for the device.
	wait_until has_connections_waiting 2
	halt "${PID[successor]}"
	kill -CONT "$first"
	wait_until grep -qe --hold "/proc/$first/cmdline"
	stop successor
	verbs a "$PROGRAMS/datagram" -g 1 -i 7 127.0.0.1 "$QPN"
	wait_for_output listener '^id=7 '
}

test_a_stopped_process_keeps_its_port_and_a_dead_ones_is_freed() {
	lone_host
	keep_sandboxed first
	spawn dead a xroce run -- "$PROGRAMS/datagram"
	wait_for_output dead ^qpn=
	start_listener stopped a xroce run -- "$PROGRAMS/datagram"
	halt "${PID[dead]}" "${PID[stopped]}"
	stop first
	wait_until daemons_are 1
	wait_until status_is a '.processes | length' 2
	stop dead
	wait_until status_is a '.processes | length' 1
	kill -CONT "${PID[stopped]}"
	verbs a "$PROGRAMS/datagram" -g 1 -i 7 127.0.0.1 "$QPN"
	wait_for_output stopped '^id=7 '
}

test_sigterm_hands_the_device_on_and_down_ends_it_for_all() {
	lone_host
	keep first
	keep polite nice -n 5
	spawn watcher a nice -n 7 xroce run -- stdbuf -oL ibv_asyncwatch
	wait_for_output watcher 'async event FD'
	kill -TERM "$(serving_pid)"
	wait_until daemons_are 2
	wait_until status_is a '.processes | length' 1
	expect "$(ps -o ni= "$(serving_pid)")" -eq "$(nice -n 5 nice)"
	expect "$(grep -c IBV_EVENT "$WORK/watcher.log")" -eq 0
	on a xroce down xroce0
	wait_for_output watcher IBV_EVENT_DEVICE_FATAL
	wait_until daemons_are 0
}
