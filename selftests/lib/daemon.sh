# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The daemon's process, what it leaves on a host, and traffic that runs until it is stopped.

daemon_pid() {
	local pid

	for pid in $(ip netns pids "$(namespace "$1")"); do
		[[ $(cat "/proc/$pid/comm" 2>/dev/null) != xroced ]] || echo "$pid"
	done
}

has_no_daemon() {
	[[ -z $(daemon_pid "$1") ]]
}

has_been_reaped() {
	[[ ! -e /proc/$1 ]]
}

# signal_daemon HOST SIGNAL: and waits until it has gone. It leaves its namespace before its
# descriptors are closed.
signal_daemon() {
	local pid
	pid=$(daemon_pid "$1")

	kill -s "$2" "$pid"
	wait_until has_been_reaped "$pid"
	wait_until has_no_daemon "$1"
}

# disguised NAME COMMAND...: runs it with selftests/fakes/NAME.c preloaded.
disguised() {
	[[ -e $WORK/$1.so ]] ||
		cc -D_GNU_SOURCE -shared -fPIC -o "$WORK/$1.so" "$ROOT/selftests/fakes/$1.c" -lmnl
	LD_PRELOAD="$WORK/$1.so ${LD_PRELOAD:-}" "${@:2}"
}

# host_state HOST: all that a device might change there.
host_state() {
	on "$1" ip -details link
	on "$1" ethtool -k "$NIC"
	on "$1" tc qdisc
	on "$1" ip maddress show dev "$NIC"
}

# expect_host_state HOST STATE
expect_host_state() {
	diff <(echo "$2") <(host_state "$1") || fail "the state of $1 has changed"
}

# ports_are HOST COUNT: the daemon's own is one.
ports_are() {
	(($(on "$1" grep -c '^ *xroce[0-9]*p' /proc/net/dev) == $2))
}

# device_status HOST FILTER: jq on the first device's status.
device_status() {
	on "$1" xroce status --json | jq -c ".[0] | $2"
}

# status_is HOST FILTER VALUE
status_is() {
	[[ $(device_status "$1" "$2") == "$3" ]]
}

# start_listener NAME HOST COMMAND...: the command runs `datagram` as a listener. Sets QPN.
start_listener() {
	spawn "$@"
	wait_for_output "$1" '^qpn='
	# shellcheck disable=SC2034
	QPN=$(output "$1" | sed -n 's/^qpn=//p')
}

has_lines() {
	(($(output "$1" | wc -l) >= $2))
}

# expect_same_datagrams_on_both_links OPTION... ADDRESS: within a, the first takes the ordinary link.
expect_same_datagrams_on_both_links() {
	local before
	before=$(counter a sent_by_memory)

	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	spawn sender a xroce run -- "$PROGRAMS/datagram" -e 10 "$@" "$QPN"
	wait_until counter_is a sent_by_memory -gt "$before"
	wait_until has_lines listener $(($(output listener | wc -l) + 3))
	stop sender
	stop listener
	expect "$(output listener | sed 1d | cut -d ' ' -f 2- | uniq | wc -l)" -eq 1
}

# start_traffic SERVER_HOST CLIENT_HOST
start_traffic() {
	start_pair "$1" "$2" ibv_rc_pingpong -g 1 -e -n 1000000000
	expect_traffic "$2"
}

# expect_traffic HOST: its count of messages grows.
expect_traffic() {
	wait_until counter_is "$1" rcvd_msgs -gt $(($(counter "$1" rcvd_msgs) + 100))
}

# check_group GID_INDEX GROUP: a datagram from b reaches two members on a and one on b, once each.
check_group() {
	local member

	for member in a1 a2 b1; do
		spawn "$member" "${member:0:1}" xroce run -- "$PROGRAMS/datagram" -j "$2"
		wait_for_output "$member" '^qpn='
	done
	expect_match "$2" "$(on a ip maddress show dev "$NIC")"
	verbs b "$PROGRAMS/datagram" -g "$1" -i 7 "$2" 0xffffff
	for member in a1 a2 b1; do
		wait_for_output "$member" '^id=7 '
		stop "$member"
		expect "$(output "$member" | grep -c '^id=')" -eq 1
	done
}
