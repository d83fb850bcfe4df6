# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The socket link, with no privilege. It uses the functions of measures.sh.

AS_OWNER=(as-user "$NOBODY")

# socket_floor NAME ping|recv PAYLOAD [shm]: between c and d, which have no device.
socket_floor() {
	local other=pong near far

	[[ $2 == ping ]] || other=send
	near=$(ipv4 d) far=$(ipv4 c)
	[[ -z ${4:-} ]] || near=${WORK##*/}-near far=${WORK##*/}-far
	spawn client d "${CLIENT_CORE[@]}" "$BENCH/socket_floor" "$other" "$near" "$far" "${@:3}"
	spawn server c "${SERVER_CORE[@]}" "$BENCH/socket_floor" "$2" "$far" "$near" "${@:3}"
	finish client server
	sample "$1" "$(result 1 server)"
}

# restart_on_sockets [PREFIX...]: as an ordinary user.
restart_on_sockets() {
	local host

	for host in a b; do
		on "$host" "${AS_OWNER[@]}" xroce down "$NIC"
		"$@" on "$host" "${AS_OWNER[@]}" xroce up "$NIC" >/dev/null
	done
}

lost_datagrams() {
	on "$1" "${AS_OWNER[@]}" xroce stats --json | jq '.[0].counters.socket_drop_no_buffer'
}

set_up_sockets() {
	local host

	xroce_and_plain_hosts 4296
	for host in a b; do
		on "$host" xroce down "$NIC"
		on "$host" "${AS_OWNER[@]}" xroce up "$NIC" >/dev/null
	done
}

measure_sockets() {
	restart_on_sockets
	ucx_bandwidth socket_ucx_bw 65536 12000
	ucx tag_bw 64 100000
	sample socket_ucx_rate "$(result 8 | awk '{ print $1 / 1e6 }')"
	ucx_latency socket_ucx_lat 64 30000
	as_ordinary_user
	latency socket_lat ib_send_lat -s 64 -n 30000
	socket_floor socket_floor_lat ping 64
	perftest ib_write_bw -N -s 64 -n 1000000
	sample socket_rate "$(result 5)"
	bandwidth socket_read_bw ib_read_bw -n 20000
	bandwidth socket_bw ib_write_bw -n 20000
	socket_floor socket_floor_bw recv 4096
	restart_on_sockets disguised buffers
	bandwidth socket_small_bw ib_write_bw -n 20000
	sample socket_small_lost $(($(lost_datagrams a) + $(lost_datagrams b)))
}
