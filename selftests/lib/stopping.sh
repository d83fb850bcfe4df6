# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Stopping a process. PAUSE is for how many seconds, which must outlast its peer's retries.

is_stopped() {
	[[ $(<"/proc/${PID[$1]}/stat") == *') T '* ]]
}

# start_stopped_server CLIENT_HOST ARGUMENT...: starts "stopped_server", with its server on a.
start_stopped_server() {
	start_pair a "$1" "$PROGRAMS/stopped_server" "${@:2}"
	wait_while_running server is_stopped server
}

# outlast_stop CLIENT_HOST ARGUMENT...: the client waits for the server, and both end well.
outlast_stop() {
	start_stopped_server "$@"
	sleep "${PAUSE:-2}"
	! has_exited client || fail 'the client did not wait'
	kill -CONT "${PID[server]}"
	finish client server
}

# debugger SECONDS: sets DEBUGGER to what runs a command under gdb, in all-stop mode. It breaks at
# the 50th post, and stops the program once that has left. So the peer's next request gets no answer.
debugger() {
	local post

	# The linker's optimizer may add to a static function's name.
	post=$(nm "$BUILD/libxroce.so" | awk '$3 ~ /^post_send(\.lto_priv\.[0-9]+)?$/ { print $3 }')
	# shellcheck disable=SC2034,SC2016
	DEBUGGER=(gdb --batch --nx --quiet --readnever -iex 'set debuginfod enabled off'
		-ex 'set exec-wrapper xroce run --' -ex 'set breakpoint pending on'
		-ex "break '$post'" -ex 'ignore 1 49' -ex run -ex 'set $poster = $_thread'
		-ex 'catch syscall sendto sendmsg sendmmsg' -ex 'condition 2 $_thread == $poster'
		-ex continue -ex continue -ex "shell sleep $1"
		-ex delete -ex continue -ex 'quit $_exitcode' --args)
}

stop_process() {
	halt "${PID[$1]}"
}

# start_shared_word THREADS FIRST_HOST SECOND_HOST: starts "target" on a, "writer1" and "writer2".
start_shared_word() {
	local name

	spawn target a xroce run -- "$PROGRAMS/shared_word" target "$1"
	spawn writer1 "$2" xroce run -- "$PROGRAMS/shared_word" writer 1 "$(ipv4 a)"
	spawn writer2 "$3" xroce run -- "$PROGRAMS/shared_word" writer 2 "$(ipv4 a)"
	for name in target writer1 writer2; do
		wait_for_output "$name" ready
	done
	(($1 < 2)) || wait_until status_is a '[.processes[].qps[].lane] | max' 1
}

# write_word 1|2
write_word() {
	kill -USR1 "${PID[writer$1]}"
	wait_for_output "writer$1" posted
}
