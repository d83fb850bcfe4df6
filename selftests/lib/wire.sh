# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Loss, rate limits and captures on the switch of bridged_hosts.

# A veth hands a GSO buffer on whole, and with its checksum unfinished. Have the kernel do an adapter's
# work on both, so that the switch sees what a wire would carry.
split_gso_buffers() {
	local host

	for host in $(end_hosts); do
		on "$host" ethtool -K "$NIC" tx-udp-segmentation off tx off >/dev/null
	done
}

# drop_frames PERCENT: the switch drops that share of RoCE frames at random.
drop_frames() {
	split_gso_buffers
	on switch nft -f - <<-EOF
		table bridge loss
		flush table bridge loss
		table bridge loss {
			chain forward {
				type filter hook forward priority 0
				udp dport 4791 numgen random mod 100 < $1 counter drop
			}
		}
	EOF
}

dropped_frames() {
	on switch nft --json list table bridge loss | jq '.. | .packets? | numbers'
}

# limit_rate HOST RATE [QUEUE_BYTES]: of what the switch sends to the host, in tc's units.
limit_rate() {
	split_gso_buffers
	on switch tc qdisc replace dev "to-$1" root tbf rate "$2" burst 64kb limit "${3:-512kb}"
}

# start_capture HOST: records both directions of its port, as single frames, in $WORK/wire.pcap.
start_capture() {
	split_gso_buffers
	CAPTURED_HOST=$1
	rm -f "$WORK/wire.pcap"
	# shellcheck disable=SC2016
	spawn capture switch sh -c 'exec dumpcap -q -P -B 64 -i "$0" -w - >"$1"' "to-$1" "$WORK/wire.pcap"
	wait_while_running capture marker_is_captured capture-begins
}

stop_capture() {
	wait_while_running capture marker_is_captured capture-ends
	stop capture TERM
}

# dumpcap starts late and buffers. Once a ping's text is in the file, so is every earlier frame.
marker_is_captured() {
	on switch ping -q -c 1 -W 1 -p "$(printf %s "$1" | od -An -tx1 | tr -d ' ')" \
		"$(ipv4 "$CAPTURED_HOST")" >/dev/null
	grep -qsa "$1" "$WORK/wire.pcap"
}

# decode FILTER FIELD...: one line for each captured frame that matches tshark's display filter.
decode() {
	local fields=("${@:2}")

	tshark -n -r "$WORK/wire.pcap" --disable-protocol rpcordma -Y "$1" -T fields -E separator=' ' \
		"${fields[@]/#/-e}" 2>"$WORK/tshark.log"
}
