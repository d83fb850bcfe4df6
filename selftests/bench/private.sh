# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Private networks: their cost and that of `xroce check`, and how true a delay and a rate are there and on the other devices.

set_up_private() {
	two_hosts 4296
}

# pinned_between SERVER_HOST CLIENT_HOST
pinned_between() {
	run_servers_with "${SERVER_CORE[@]}" xroce run --host "$1" --
	run_clients_with "${CLIENT_CORE[@]}" xroce run --host "$2" --
}

cpu_ticks_of_daemons() {
	ip netns pids "$(namespace a)" | sed 's|.*|/proc/&/stat|' | xargs cat | awk '{ sum += $14 + $15 } END { print sum }'
}

measure_private() {
	local start=${EPOCHREALTIME/./} host ticks

	on a xroce run --hosts 64 -- true
	sample private_start $(((${EPOCHREALTIME/./} - start) / 1000))
	join_network --hosts 64
	ticks=$(cpu_ticks_of_daemons)
	sleep 2
	sample private_idle $((($(cpu_ticks_of_daemons) - ticks) * 5))
	for host in 1 2; do
		pinned_between "$host" 1
		CLIENT=a take "private_bw_$host" write_bw 65536 10000
		CLIENT=a take "private_rate_$host" perftest 5 ib_write_bw -N -s 64 -n 1000000
		CLIENT=a take "private_lat_$host" send_lat 64 20000
	done
	leave_network
}

set_up_checked() {
	two_hosts 4296
}

# take_checked_figures NAME
take_checked_figures() {
	local verb

	pinned_between 2 1
	for verb in write send read; do
		CLIENT=a take "$1_${verb}_bw" bandwidth "ib_${verb}_bw" -s 65536 -n 20000
		CLIENT=a take "$1_${verb}_rate" perftest 5 "ib_${verb}_bw" -N -s 64 -n 1000000
	done
	CLIENT=a take "$1_lat" send_lat 64 20000
	leave_network
}

measure_checked() {
	join_network --hosts 2
	take_checked_figures unchecked
	hold_network xroce check --hosts 2
	take_checked_figures checked
}

set_up_cables() {
	bridged_hosts 4296 a b c d e
	on b xroce up "$NIC" >/dev/null
	on c xroce up "$NIC" >/dev/null
	on d xroce up --sockets "$NIC" >/dev/null
	on e xroce up --sockets "$NIC" >/dev/null
}

# under_rule NAME 'RULE' MEASURE...: the rule is on the server's device.
under_rule() {
	# shellcheck disable=SC2086
	on "$SERVER" xroce fault $2 ${XROCE_NETWORK:+--host 2} >/dev/null
	"${@:3}"
	on "$SERVER" xroce fault clear
	sample "$1" "$FIGURE"
}

# The microseconds one way, less those without a rule. An ACK timeout of 4 s suits every delay.
added_latency() {
	perftest 5 ib_send_lat -s 64 -u 20 -n "$1"
	FIGURE=$(jq -n "$FIGURE - $2")
}

# By default perftest counts messages 100 at a time, which is a sixth of the lowest rate's figure.
payload_mbps() {
	perftest 4 "$1" -N -D 4 -f 1 -Q 1 -s 4096 -u 18
	FIGURE=$(jq -n "$FIGURE * 8.388608")
}

try_cables() {
	local base delay rate

	send_lat 64 5000
	base=$FIGURE
	for delay in 100 1000 10000 100000; do
		under_rule "$1_delay_$delay" "delay ${delay}us" added_latency $((10 + 200000 / delay)) "$base"
	done
	for rate in 10 100 1000; do
		under_rule "$1_in_$rate" "rate ${rate}Mbit" payload_mbps ib_write_bw
		under_rule "$1_out_$rate" "rate ${rate}Mbit" payload_mbps ib_read_bw
	done
}

measure_cables() {
	join_network --hosts 2
	pinned_between 2 1
	SERVER=a CLIENT=a try_cables private
	leave_network
	pinned xroce run --
	SERVER=b CLIENT=c try_cables xdp
	SERVER=d CLIENT=e try_cables sockets
}
