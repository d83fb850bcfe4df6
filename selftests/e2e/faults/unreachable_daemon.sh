# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# A daemon that lives and cannot be asked: it is stopped, it hangs, or its files were deleted.
# slow under emulation
# one link: socket_link/device.sh has what applies to sockets

# up_on_a: sets BEFORE and DAEMON.
up_on_a() {
	two_hosts
	BEFORE=$(host_state a)
	on a xroce up "$NIC"
	DAEMON=$(daemon_pid a)
}

expect_gone() {
	wait_until has_no_daemon a
	expect_host_state a "$BEFORE"
	expect "$(ls /run/xroce)" = lock
}

test_each_command_says_that_the_daemon_is_stopped() {
	up_on_a
	halt "$DAEMON"
	expect_failure "kill -CONT $DAEMON" on a xroce status
	expect_failure 'xroce0 is stopped' on a xroce run true
	expect_failure 'already up' on a xroce up "$NIC"
	kill -CONT "$DAEMON"
	on a xroce status
}

test_a_daemon_that_dies_while_it_is_asked_is_reported_dead() {
	up_on_a
	halt "$DAEMON"
	# It waits for a stopped daemon for a hundred sleeps.
	spawn asker a strace -qq -e trace=clock_nanosleep -e inject=clock_nanosleep:delay_exit=300ms \
		xroce status
	wait_for_output asker clock_nanosleep
	kill -KILL "$DAEMON"
	wait_until has_exited asker
	expect_match 'xroce0 has died' "$(output asker)"
}

test_down_ends_a_stopped_daemon_and_says_so() {
	up_on_a
	halt "$DAEMON"
	on a xroce down "$NIC" 2>"$WORK/down.log"
	expect_match "pid $DAEMON\) is stopped" "$(<"$WORK/down.log")"
	expect_gone
}

test_down_leaves_another_devices_stopped_daemon_alone() {
	up_on_a
	on a ip link add second type veth
	on a xroce up second
	halt "$DAEMON"
	on a xroce down second
	expect_match '^State:.T' "$(<"/proc/$DAEMON/status")"
	kill -CONT "$DAEMON"
}

test_down_kills_a_daemon_that_a_debugger_holds() {
	up_on_a
	# PTRACE_ATTACH. A tracer that ends with its tracee lets the parent reap it.
	spawn debugger a python3 -uc "import ctypes, os
assert ctypes.CDLL(None).ptrace(16, $DAEMON, 0, 0) == 0
os.wait()
print('stopped')
os.wait()"
	wait_for_output debugger stopped
	on a xroce down xroce0 2>"$WORK/down.log"
	expect_match 'being killed' "$(<"$WORK/down.log")"
	expect_gone
}

test_up_starts_no_second_daemon_after_the_files_are_deleted() {
	up_on_a
	rm -r /run/xroce
	expect_failure 'already up, as xroce0' on a xroce up "$NIC"
	expect "$(daemon_pid a)" = "$DAEMON"
	# Nor does another interface get its name.
	on a ip link add second type veth
	rm -r /run/xroce
	expect_match '^xroce1 is ready' "$(on a xroce up second)"
}

test_down_works_after_the_files_are_deleted() {
	local name

	for name in "$NIC" xroce0; do
		up_on_a
		rm -r /run/xroce
		on a xroce down "$name"
		expect_gone
		tear_down
	done
}

test_a_stopped_daemon_without_files_is_not_replaced() {
	up_on_a
	halt "$DAEMON"
	rm -r /run/xroce
	expect_failure 'already has a daemon' on a xroce up "$NIC"
	expect_failure 'already has a daemon' on a xroce down "$NIC"
	kill -CONT "$DAEMON"
	on a xroce down "$NIC"
	expect_gone
}

test_files_that_were_put_back_serve_programs_and_a_successor() {
	xroce_hosts
	rm -r /run/xroce
	wait_until on a xroce status
	wait_until on b xroce status
	start_traffic a b
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_until status_is a '[.processes[].connected]' '[true]'
	expect_traffic a
}
