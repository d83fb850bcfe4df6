# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Groups whose path, and not the CPU, sets the speed.

set_up_loss() {
	bridged_hosts 4296 a b c d
	on a xroce up "$NIC" >/dev/null
	on b xroce up "$NIC" >/dev/null
	on d ethtool -K "$NIC" tso off
}

measure_loss() {
	local percent operation

	use_link xdp
	for percent in 0 1; do
		drop_frames "$percent"
		on switch nft add rule bridge loss forward tcp dport 5201 numgen random mod 100 \< "$percent" drop
		for operation in write send read; do
			take "${operation}_loss$percent" bandwidth "ib_${operation}_bw" -n 15000
		done
		SERVER=c CLIENT=d take "tcp_loss$percent" iperf
	done
}

set_up_incast() {
	bridged_hosts 4296 a b c d e f g h i
	start_xroce
	limit_rate a 1gbit
}

# Eight senders, who cannot have a core each.
measure_incast() {
	local senders=(b c d e f g h i) host

	run_servers_with xroce run --
	for host in "${senders[@]}"; do
		serve "server-$host" a ib_write_bw -F -x 1 -D 8 -f 2 --report_gbits -p $((18500 + $(host_number "$host")))
	done
	for host in "${senders[@]}"; do
		spawn "$host" "$host" xroce run -- ib_write_bw -F -x 1 -D 8 -f 2 --report_gbits \
			-p $((18500 + $(host_number "$host"))) "$(ipv4 a)"
	done
	finish "${senders[@]}" "${senders[@]/#/server-}"
	for host in "${senders[@]}"; do
		result 4 "$host"
	done | sort -n >"$WORK/shares"
	sample incast_total "$(awk '{ sum += $1 } END { print sum }' "$WORK/shares")"
	sample incast_most "$(tail -n 1 "$WORK/shares")"
	sample incast_least "$(head -n 1 "$WORK/shares")"
}

set_up_distance() {
	relayed_hosts 10000
	cabled_hosts 1500 c d
	wait_for_links c d
	on c xroce up "$NIC" >/dev/null
	on d xroce up "$NIC" >/dev/null
	on c xroce fault delay 10ms >/dev/null
}

# A round trip of 20 ms, by a rule for xroce and by a relay for TCP. Both leave out their first seconds, in which the window grows.
measure_distance() {
	pinned xroce run --
	SERVER=c CLIENT=d take distant_bw bandwidth ib_write_bw -D 6 -f 2
	take distant_tcp iperf --omit 2 --time 2
}

set_up_senders() {
	bridged_hosts 4296 a b
	start_xroce
}

# run_senders NAME SENDERS: each is a process, and the start counts too.
run_senders() {
	local sent resent

	sent=$(counter b sent_pkts) resent=$(counter b retransmitted_pkts)
	run_servers_with xroce run --
	run_clients_with xroce run --
	TIME_LIMIT=180 pair a b "$PROGRAMS/many_senders" "$2" 10
	sample "$1_bw" "$(result 1)"
	sent=$(($(counter b sent_pkts) - sent)) resent=$(($(counter b retransmitted_pkts) - resent))
	sample "$1_resent" "$(jq -n "10000 * $resent / $sent | round / 100")"
}

# First the receiver's ring is what fills, and then a switch's queue.
measure_senders() {
	run_senders senders 100
	limit_rate a 1gbit
	run_senders limited_senders 100
	on switch tc qdisc delete dev to-a root
}
