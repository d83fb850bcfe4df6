# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Groups whose path, and not the CPU, sets the speed. They use the functions of measures.sh.

set_up_distance() {
	relayed_hosts 10000
	start_xroce
}

# A round trip of 20 ms. Both leave out their first seconds, in which the window grows.
measure_distance() {
	pinned xroce run --
	bandwidth distant_bw ib_write_bw -D 6 -f 2
	spawn server a "${SERVER_CORE[@]}" iperf3 --server --one-off
	wait_for_listener server
	spawn client b "${CLIENT_CORE[@]}" iperf3 --json --omit 2 --time 2 --client "$(ipv4 a)"
	finish client server
	sample distant_tcp "$(output client | jq '.end.sum_received.bits_per_second / 1e9')"
}

set_up_crowd() {
	bridged_hosts 4296 a b
	start_xroce
}

# crowd NAME SENDERS: each is a process, and the start counts too.
crowd() {
	local sent resent

	sent=$(counter b sent_pkts) resent=$(counter b retransmitted_pkts)
	run_servers_with xroce run --
	run_clients_with xroce run --
	TIME_LIMIT=180 pair a b "$PROGRAMS/crowd" "$2" 10
	sample "$1_bw" "$(result 1)"
	sent=$(($(counter b sent_pkts) - sent)) resent=$(($(counter b retransmitted_pkts) - resent))
	sample "$1_resent" "$(jq -n "10000 * $resent / $sent | round / 100")"
}

# First the receiver's ring is what fills, and then a switch's queue.
measure_crowd() {
	crowd crowd 100
	limit_rate a 1gbit
	crowd limited_crowd 100
	on switch tc qdisc delete dev to-a root
}
