# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Holding a process. PAUSE is for how many seconds, which must outlast its peer's retries.

is_stopped() {
	[[ $(<"/proc/${PID[$1]}/stat") == *') T '* ]]
}

# stop_held_server CLIENT_HOST ARGUMENT...: starts the program "held", with its server on a.
stop_held_server() {
	start_pair a "$1" "$PROGRAMS/held" "${@:2}"
	wait_while_running server is_stopped server
}

# outlast_stop CLIENT_HOST ARGUMENT...: the client waits for the server, and both end well.
outlast_stop() {
	stop_held_server "$@"
	sleep "${PAUSE:-2}"
	! has_exited client || fail 'the client did not wait'
	kill -CONT "${PID[server]}"
	finish client server
}

# debugger SECONDS: sets DEBUGGER to what runs a command under gdb, in all-stop mode. It breaks at
# the 50th post, and holds the program once that has left. So the peer's next request gets no answer.
debugger() {
	# shellcheck disable=SC2034,SC2016
	DEBUGGER=(gdb --batch --nx --quiet --readnever -iex 'set debuginfod enabled off'
		-ex 'set exec-wrapper xroce run --' -ex 'set breakpoint pending on'
		-ex 'break post_send' -ex 'ignore 1 49' -ex run -ex 'set $poster = $_thread'
		-ex 'catch syscall sendto sendmsg sendmmsg' -ex 'condition 2 $_thread == $poster'
		-ex continue -ex continue -ex "shell sleep $1"
		-ex delete -ex continue -ex 'quit $_exitcode' --args)
}
