# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Background processes. Each has a name, its id in ${PID[NAME]} and its output in $WORK/NAME.log.

declare -gA PID=()

# spawn NAME HOST COMMAND...
spawn() {
	: >"$WORK/$1.log"
	way_to "$2"
	"${WAY[@]}" "${@:3}" >>"$WORK/$1.log" 2>&1 &
	PID[$1]=$!
}

output() {
	cat "$WORK/$1.log"
}

has_exited() {
	! kill -0 "${PID[$1]}" 2>/dev/null
}

# exit_status NAME: waits for it to end, and returns its status.
exit_status() {
	local pid=${PID[$1]}

	TIME_LIMIT=${TIME_LIMIT:-60} wait_until has_exited "$1"
	unset "PID[$1]"
	wait "$pid"
}

# finish NAME...: each must end by itself, with status 0.
finish() {
	local name

	for name; do
		exit_status "$name" || fail "$name ended with status $?"
	done
}

# stop NAME [SIGNAL]
stop() {
	{
		kill -s "${2:-KILL}" "${PID[$1]}" || true
		exit_status "$1" || true
	} 2>/dev/null
}

has_halted() {
	! grep -qsE '\) [^TtZ] ' "/proc/$1"/task/*/stat
}

# halt ID...: SIGSTOP, which takes a moment to reach every thread.
halt() {
	local id

	kill -STOP "$@"
	for id; do
		wait_until has_halted "$id"
	done
}

stop_all() {
	local name

	for name in "${!PID[@]}"; do
		stop "$name"
	done
}

# wait_while_running NAME COMMAND...: like wait_until, but gives up when NAME has ended.
wait_while_running() {
	wait_until holds_or_has_exited "$@"
	! has_exited "$1" || "${@:2}" || fail "$1 ended before: ${*:2}"
}

holds_or_has_exited() {
	"${@:2}" || has_exited "$1"
}

# wait_for_output NAME REGEX
wait_for_output() {
	wait_while_running "$1" grep -qE -- "$2" "$WORK/$1.log"
}

is_listening() {
	[[ $(nsenter --net --target "$1" ss -Hltnp 2>/dev/null) == *"pid=$1,"* ]]
}

# wait_for_listener NAME: until it listens on a TCP port.
wait_for_listener() {
	wait_while_running "$1" is_listening "${PID[$1]}"
}

show_logs() {
	local log

	for log in "$WORK"/*.log; do
		[[ ! -s $log ]] || { echo "--- ${log##*/}" && tail -n 60 "$log"; }
	done
}

# Makes `xroce` and $PROGRAMS a copy of the build that every user can read, and adds the command
# `as-user UID COMMAND...`, which runs one with no privilege, and `nobody COMMAND...`.
share_build() {
	[[ ! -d $WORK/build ]] || return 0
	mkdir -p "$WORK/build/selftests"
	cp "$BUILD"/{xroce,xroced,libxroce.so} "$ROOT"/selftests/lib/{as-user,nobody} "$WORK/build"
	cp -r "$PROGRAMS" "$WORK/build/selftests"
	chmod -R a+rX "$WORK/build"
	PROGRAMS=$WORK/build/selftests/programs
	PATH=$WORK/build:$PATH
	cd "$WORK" || return
}
