# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Stops, debuggers and signal handlers halt threads anywhere, and the library's are never in their way.
# slow under emulation
# both links

test_a_stop_just_after_the_progress_thread_starts_is_harmless() {
	xroce_hosts
	verbs a "$PROGRAMS/stop_at_start"
}

# check
test_each_stop_completes_while_memory_is_given_back() {
	xroce_hosts
	verbs a "$PROGRAMS/stale_keys" stops
}

test_each_stop_completes_though_the_first_region_found_no_descriptor_to_spare() {
	xroce_hosts
	verbs a "$PROGRAMS/stale_keys" stops_after_a_shortage
}

test_each_stop_completes_during_raw_calls_and_no_key_outlives_its_memory() {
	! "$PROGRAMS/no_userfaultfd" || skip 'userfaultfd is not available'
	xroce_hosts
	verbs a "$PROGRAMS/stale_keys" raw_stops
}

all_threads_are_stopped() {
	! grep -q $'^State:\t[^T]' "/proc/$1"/task/*/status
}

daemon_holds_a_userfaultfd() {
	[[ $(readlink "/proc/$(daemon_pid a)"/fd/*) == *userfaultfd* ]]
}

# one link: it replaces an XDP device's daemon
test_the_next_daemon_completes_stops_too_and_keeps_nothing() {
	! "$PROGRAMS/no_userfaultfd" || skip 'userfaultfd is not available'
	xroce_hosts
	spawn churn a xroce run -- "$PROGRAMS/stale_keys" churn
	wait_for_output churn ready
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_until daemon_holds_a_userfaultfd
	for _ in {1..40}; do
		kill -s STOP "${PID[churn]}"
		wait_until all_threads_are_stopped "${PID[churn]}"
		kill -s CONT "${PID[churn]}"
	done
	stop churn
	wait_until eval '! daemon_holds_a_userfaultfd'
}

test_gdb_reaches_each_breakpoint_while_memory_is_given_back() {
	command -v gdb >/dev/null || skip 'gdb is not installed'
	xroce_hosts
	printf '%s\n' 'set auto-solib-add off' 'break await_next_round' commands continue end run >"$WORK/script"
	TIME_LIMIT=30 verbs a gdb -nx -batch -return-child-result -x "$WORK/script" \
		--args "$PROGRAMS/stale_keys" breakpoints >"$WORK/gdb.log"
	expect "$(grep -c 'Breakpoint 1, ' "$WORK/gdb.log")" -eq 60
}

test_memory_is_unmapped_while_a_signal_handler_parks_a_batch() {
	xroce_hosts
	TIME_LIMIT=30 verbs a "$PROGRAMS/stale_keys" parking
	TIME_LIMIT=30 verbs a "$PROGRAMS/no_userfaultfd" "$PROGRAMS/stale_keys" parking
}
