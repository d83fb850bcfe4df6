# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Connections when messages are lost, and when processes, daemons and devices go away.
# timeout: 300
# slow under emulation

CM_LOAD=$PROGRAMS/cm_load

# drop_once HOST OPCODE: as the host receives it.
drop_once() {
	on "$1" xroce fault clear >/dev/null
	on "$1" xroce fault drop --opcode "$2" --direction rx --first 1 >/dev/null
}

expect_one_hit() {
	expect "$(on "$1" xroce fault list --json | jq '.[0].hits')" -eq 1
	on "$1" xroce fault clear >/dev/null
}

test_each_message_of_a_connection_is_dropped_once() {
	local loss

	xroce_hosts
	for loss in a:req b:rep a:rtu a:dreq b:drep; do
		drop_once "${loss%:*}" "cm_${loss#*:}"
		serve_cm server a "$CM_LOAD" listen 0.0.0.0 1
		verbs b "$CM_LOAD" connect "$(ipv4 a)" 1
		finish server
		expect_one_hit "${loss%:*}"
	done
	for loss in a:req b:rep a:rtu; do
		drop_once "${loss%:*}" "cm_${loss#*:}"
		rping_pair a b "$(ipv4 a)"
		expect_one_hit "${loss%:*}"
	done
}

test_refusals_and_datagram_messages_are_dropped_once() {
	local loss

	xroce_hosts
	for loss in a:sidr_req b:sidr_rep; do
		drop_once "${loss%:*}" "cm_${loss#*:}"
		serve_cm server a udaddy
		verbs b udaddy -s "$(ipv4 a)"
		finish server
		expect_one_hit "${loss%:*}"
	done
	drop_once a cm_rej
	verbs a "$PROGRAMS/cm_cases" "$(ipv4 a)" rejection
	expect_one_hit a
}

test_a_stopped_server_is_waited_for_though_an_mra_is_dropped() {
	xroce_hosts
	drop_once b cm_mra
	serve_cm server a "$CM_LOAD" listen 0.0.0.0 1
	halt "${PID[server]}"
	spawn client b xroce run -- "$CM_LOAD" connect "$(ipv4 a)" 1
	wait_until counter_is b cm_rcvd_msgs -ge 1
	kill -CONT "${PID[server]}"
	finish client server
	expect_one_hit b
}

test_peers_of_a_killed_process_are_disconnected() {
	xroce_hosts
	serve_cm server a "$CM_LOAD" listen 0.0.0.0
	spawn client b xroce run -- "$CM_LOAD" hold "$(ipv4 a)" 100
	wait_until cm_ids_are a ESTABLISHED 100
	stop server
	finish client
	wait_until cm_ids_are a LISTEN 0
}

test_a_forked_child_does_not_hide_its_parents_death() {
	xroce_hosts
	spawn story a xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" child_outlives_its_parent
	wait_for_output story ^forked
	cm_ids_are a LISTEN 1
	stop story
	wait_until cm_ids_are a LISTEN 0
}

test_a_thread_that_waits_for_the_daemon_keeps_no_reader_from_its_event() {
	local daemon

	xroce_hosts
	daemon=$(daemon_pid a)
	spawn story a xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" \
		reader_takes_its_event_while_another_thread_waits_for_the_daemon
	wait_for_output story ^resolved
	halt "$daemon"
	resume story taken
	kill -CONT "$daemon"
	resume story
	finish story
}

# Far more events than its socket holds wait in the daemon.
test_a_stopped_process_loses_no_event_and_delays_nobody() {
	xroce_hosts
	serve_cm slow a "$CM_LOAD" listen 0.0.0.0 1000
	spawn holder b xroce run -- "$CM_LOAD" hold "$(ipv4 a)" 1000
	wait_until cm_ids_are a ESTABLISHED 1000
	halt "${PID[slow]}"
	stop holder
	wait_until cm_ids_are a DREQ_RECEIVED 1000
	rping_pair a b "$(ipv4 a)"
	kill -CONT "${PID[slow]}"
	finish slow
}

# Each request is rejected for its MTU. That makes more lines for the log than a socket holds.
test_rejected_requests_leave_room_for_a_stopped_listeners_events() {
	two_hosts 4296
	on a ip link set "$NIC" mtu 1500
	start_xroce
	serve_cm slow a env XROCE_LOG=debug rping -s -p 7500
	halt "${PID[slow]}"
	spawn holder b xroce run -- "$CM_LOAD" hold "$(ipv4 a)" 1000
	expect_counter a cm_sent_rejects -ge 1000
	stop holder
	on a xroce down "$NIC"
	kill -CONT "${PID[slow]}"
	wait_for_output slow 'xroce0 has been removed'
	expect "$(output slow | grep -c 'has died')" -eq 0
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_connections_and_listeners_outlive_their_daemon() {
	xroce_hosts
	spawn story a xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" daemon_restart
	wait_for_output story ^connected
	signal_daemon a KILL
	resume story orphaned
	on a xroce up "$NIC"
	resume story
	finish story
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_handshakes_outlive_their_daemon() {
	xroce_hosts
	spawn story a xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" handshakes_go_on
	wait_for_output story '^half made'
	signal_daemon a KILL
	on a xroce up "$NIC"
	resume story
	finish story
}

# one link: a socket device ends with its last daemon
# timeout: 90
test_handshakes_fail_if_no_daemon_comes() {
	slow 'they wait for 28 s'
	xroce_hosts
	spawn story a xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" handshake_ends_if_no_daemon_comes
	wait_for_output story '^half made'
	signal_daemon a KILL
	resume story
	finish story
}

test_ids_hear_of_removal_and_wildcards_take_the_next_device() {
	xroce_hosts
	spawn story a xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" device_removal
	wait_for_output story ^connected
	on a xroce down "$NIC"
	resume story removed
	on a xroce up "$NIC"
	wait_until cm_ids_are a LISTEN 1
	resume story
	finish story
}

# footprint PID: its anonymous memory in KiB, and its descriptors.
footprint() {
	local descriptors=("/proc/$1/fd/"*)

	echo "$(awk '/^Anonymous/ { print $2 }' "/proc/$1/smaps_rollup") ${#descriptors[@]}"
}

# A leak of the smallest allocation in each cycle would be 312 KiB.
test_10000_cycles_leave_memory_and_descriptors_flat() {
	local pid memory descriptors
	local -A before

	two_hosts
	# The kernel may otherwise turn one used page into 2 MiB at any time.
	disguised small_pages start_xroce
	disguised small_pages serve_cm server a "$CM_LOAD" listen 0.0.0.0
	disguised small_pages spawn client b xroce run -- "$CM_LOAD" cycle "$(ipv4 a)" 10000
	TIME_LIMIT=100 wait_for_output client ^warm
	for pid in "${PID[client]}" "${PID[server]}" "$(daemon_pid a)" "$(daemon_pid b)"; do
		expect_match '^THP_enabled:\s0' "$(<"/proc/$pid/status")"
		before[$pid]=$(footprint "$pid")
	done
	TIME_LIMIT=200 resume client finished
	for pid in "${!before[@]}"; do
		read -r memory descriptors <<<"$(footprint "$pid")"
		echo "$(<"/proc/$pid/comm"): ${before[$pid]} -> $memory $descriptors"
		expect "$memory" -le $((${before[$pid]% *} + 200))
		expect "$descriptors" -le "${before[$pid]#* }"
	done
}

# one link: its client speaks to an XDP device's daemon
test_a_lying_client_is_dropped_and_leaves_nothing() {
	xroce_hosts
	share_build
	on a as-user 1001 "$PROGRAMS/cm_liar" "$(ipv4 a)"
	wait_until status_is a .cm_ids '[]'
	rping_pair a b "$(ipv4 a)"
}

test_peers_are_disconnected_when_a_device_goes_down() {
	xroce_hosts
	serve_cm server a "$CM_LOAD" listen 0.0.0.0
	spawn client b xroce run -- "$CM_LOAD" hold "$(ipv4 a)" 10
	wait_until cm_ids_are a ESTABLISHED 10
	on a xroce down "$NIC"
	finish client
	wait_for_output server DEVICE_REMOVAL
}

test_ids_hear_when_the_interface_goes_after_its_daemon() {
	xroce_hosts
	serve_cm server a "$CM_LOAD" listen "$(ipv4 a)"
	signal_daemon a KILL
	on a ip link delete "$NIC"
	wait_for_output server DEVICE_REMOVAL
}

test_connections_are_made_at_5_percent_loss() {
	bridged_hosts 1500 a b
	start_xroce
	drop_frames 5
	rping_pair a b "$(ipv4 a)"
	serve_cm server a "$CM_LOAD" listen 0.0.0.0 200
	verbs b "$CM_LOAD" connect "$(ipv4 a)" 200
	finish server
	expect_counter b cm_retries -gt 0
}
