# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce devices, programs on them, and their counters.

# For a command that does not inherit PATH.
XROCE=$BUILD/xroce

# What `pair` puts before each side's command.
SERVER_RUN=(xroce run --)
CLIENT_RUN=(xroce run --)

run_servers_with() {
	SERVER_RUN=("$@")
}

run_clients_with() {
	CLIENT_RUN=("$@")
}

# start_xroce [OPTION...]: brings a device up on every host that has $NIC.
start_xroce() {
	local host

	for host in $(end_hosts); do
		on "$host" xroce up "$@" "$NIC" >/dev/null
	done
}

# xroce_hosts [MTU [OPTION...]]: two_hosts with a device on each.
xroce_hosts() {
	two_hosts "${1:-1500}"
	start_xroce "${@:2}"
}

# The option of `xroce up` that leaves traffic between a host's processes to the ordinary link.
# shellcheck disable=SC2034
NO_MEMORY_LINK=--quota=channels=0

# verbs HOST COMMAND...
verbs() {
	on "$1" xroce run -- "${@:2}"
}

# serve NAME HOST COMMAND...: starts a verbs program, and waits until it listens on a TCP port.
serve() {
	spawn "$1" "$2" "${SERVER_RUN[@]}" "${@:3}"
	if [[ $2 == guest ]]; then
		wait_while_running "$1" guest_is_listening
	else
		wait_for_listener "$1"
	fi
}

# start_pair SERVER_HOST CLIENT_HOST COMMAND...: runs it on both, as the processes "server" and
# "client". The client gets the server's IPv4 address as its last argument.
start_pair() {
	serve server "$1" "${@:3}"
	spawn client "$2" "${CLIENT_RUN[@]}" "${@:3}" "$(ipv4 "$1")"
}

# pair SERVER_HOST CLIENT_HOST COMMAND...: start_pair, and both must succeed.
pair() {
	printf '%s\n' "${*:3}" >"$WORK/command.log"
	start_pair "$@"
	finish client server
}

# counter HOST NAME: a counter of the host's first device. Tests poll it, and jq is slow to start.
counter() {
	on "$1" xroce stats --all | awk -v name="$2" '$1 == name && !found++ { print $2 } END { exit !found }'
}

# counter_is HOST NAME OPERATOR VALUE
counter_is() {
	test "$(counter "$1" "$2")" "$3" "$4"
}

# expect_counter HOST NAME OPERATOR VALUE: frames may still be on their way, so it waits a little.
expect_counter() {
	TIME_LIMIT=5 wait_until counter_is "$@"
}

# expect_split_gso_buffers HOST MORE_THAN: older kernels take no GSO buffers from a UDP socket where
# checksum offload is off.
expect_split_gso_buffers() {
	if on_xdp || linux_is_at_least 6.11; then
		expect_counter "$1" sent_trains -gt "$2"
	fi
}

# nonzero_counters HOST [REGEX]: prints NAME=VALUE for each, on one line.
nonzero_counters() {
	on "$1" xroce stats --json | jq -r --arg names "${2:-}" '.[0].counters | to_entries |
		map(select(.value != 0 and (.key | test($names))) | "\(.key)=\(.value)") | join(" ")'
}

show_counters() {
	local host

	for host in $(end_hosts); do
		echo "--- $host: $(TIME_LIMIT=5 nonzero_counters "$host" 2>&1)"
	done
}

# at_each_mtu FUNCTION [OPTION...]: calls it on fresh xroce_hosts, with the active MTU as its argument.
at_each_mtu() {
	xroce_hosts 1500 "${@:2}"
	"$1" 1024
	tear_down
	xroce_hosts 4296 "${@:2}"
	"$1" 4096
}

# expect_no_damage HOST...: no frame was dropped for its form, a checksum or its sender's rights.
expect_no_damage() {
	local host

	for host; do
		expect "$(nonzero_counters "$host" 'malformed|icrc|checksum|csum|guard.*drop|drop.*guard')" = ''
	done
}

# From here on `xroce` runs as nobody, so devices use sockets and programs have no privilege.
use_socket_link() {
	share_build
	chmod 1777 "$WORK"
	mkdir "$WORK/unprivileged"
	cat >"$WORK/unprivileged/xroce" <<-EOF
		#!/bin/sh
		[ "\$(id -u)" = $EUID ] || exec $WORK/build/xroce "\$@"
		HOME=$WORK exec $WORK/build/nobody $WORK/build/xroce "\$@"
	EOF
	chmod -R a+rx "$WORK/unprivileged"
	PATH=$WORK/unprivileged:$PATH
	XROCE=$WORK/unprivileged/xroce
}

# use_sanitizer asan|tsan: makes $PROGRAMS those of that build, which the words of SANITIZED run
# with its library, as the device's user.
use_sanitizer() {
	local library=$BUILD/$1/libxroce.so

	PROGRAMS=$BUILD/$1/selftests/programs
	# The sanitizers of GCC 12 cannot lay out their memory under wide address randomisation.
	SANITIZED=(setarch --addr-no-randomize)
	if ! on_xdp; then
		cp -r "$PROGRAMS" "$WORK/$1"
		cp "$library" "$WORK/$1"
		chmod -R a+rX "$WORK/$1"
		PROGRAMS=$WORK/$1 library=$WORK/$1/libxroce.so
		SANITIZED+=(nobody)
	fi
	[[ $1 != asan ]] || library="$(cc -print-file-name=libasan.so) $library"
	SANITIZED+=(env LD_PRELOAD="$library" TSAN_OPTIONS=halt_on_error=1)
}

on_xdp() {
	[[ $XROCE == "$BUILD/xroce" ]]
}

# has_small_receive_buffer HOST: its device is on sockets, and net.core.rmem_max gives them under
# 1 MiB. The kernel doubles what it grants.
has_small_receive_buffer() {
	local size

	! on_xdp || return 1
	size=$(on "$1" ss -Hanum 'sport = 4791' | sed -n 's/.*,rb\([0-9]*\),.*/\1/p' | sort -n | tail -n 1)
	((${size:?no socket has port 4791} / 2 < 1 << 20))
}
