# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What a UD receive says about the frame that it came in.

# listen HOST OPTION...: sets QPN.
listen() {
	start_listener listener "$1" xroce run -- "$PROGRAMS/datagram" "${@:2}"
}

# forge FAMILY ID OPTION...: one raw frame from b to the listener on a.
forge() {
	on b "$PROGRAMS/forge" -i "$2" "${@:3}" "$NIC" "$(mac b)" "$(mac a)" "$("$1" b)" "$("$1" a)" "$QPN"
}

# expect_datagram ID REGEX
expect_datagram() {
	wait_for_output listener "^id=$1 "
	expect_match "^id=$1 .*$2" "$(output listener)"
}

# one link: a socket's UDP checksum is the kernel's
test_the_udp_checksum_decides_delivery_and_the_flag() {
	local family size id=0

	two_hosts 4296
	start_xroce
	listen a
	for family in ipv4 ipv6; do
		for size in 8 1025 3770 4096; do
			forge "$family" $((++id)) -s "$size" -c correct
			expect_datagram "$id" "length=$size .*checksum_ok=1"
			forge "$family" $((++id)) -s "$size" -c zero
			expect_datagram "$id" "length=$size .*checksum_ok=0"
			forge "$family" 999 -s "$size" -c wrong
			forge "$family" $((++id)) -s "$size" -c pseudo-header
			expect_datagram "$id" "length=$size .*checksum_ok=0"
		done
	done
	expect "$(output listener | grep -c '^id=')" -eq "$id"
	expect_match '^[a-z_]+=8$' "$(nonzero_counters a 'drop.*(checksum|csum)')"
}

# one link: a socket's UDP checksum is the kernel's
test_the_checksum_flag_travels_from_sender_to_receiver() {
	local gid host address id=0

	xroce_hosts 4296
	listen a
	for host in b a; do
		for gid in 1 2; do
			address=$("ipv$((2 + 2 * gid))" a)
			verbs "$host" "$PROGRAMS/datagram" -g "$gid" -i $((++id)) -s 4096 -c "$address" "$QPN"
			expect_datagram "$id" checksum_ok=1
			verbs "$host" "$PROGRAMS/datagram" -g "$gid" -i $((++id)) -s 4096 "$address" "$QPN"
			expect_datagram "$id" checksum_ok=0
		done
	done
}

# both links
test_the_grh_area_holds_the_ip_header() {
	xroce_hosts
	listen a
	forge ipv4 1
	expect_datagram 1 'grh=.{40}45.{14}4011.{4}c0000202c0000201$'
	forge ipv6 2
	expect_datagram 2 'grh=6.{11}114020010db80{23}220010db80{23}1$'
}

# one link: only XDP sets a tag
test_the_priority_of_a_raw_tagged_frame_is_its_sl() {
	local priority

	xroce_hosts
	listen a
	for priority in {0..7}; do
		forge ipv4 "$priority" -p "$priority"
		expect_datagram "$priority" "sl=$priority "
	done
	forge ipv4 8
	expect_datagram 8 'sl=0 '
}

# one link: only XDP sets a tag
test_sl_leaves_as_pcp_and_a_reply_keeps_it() {
	local sl host

	bridged_hosts 1500 a b
	start_xroce --priority-tag
	listen a -r
	start_capture a
	for sl in {0..7}; do
		for host in b a; do
			expect_match "^id=$sl .*sl=$sl " \
				"$(verbs "$host" "$PROGRAMS/datagram" -r -l "$sl" -i "$sl" "$(ipv4 a)" "$QPN")"
		done
	done
	stop_capture
	expect "$(decode infiniband vlan.priority | xargs)" = '0 0 1 1 2 2 3 3 4 4 5 5 6 6 7 7'
	for sl in 8 15; do
		expect_failure 'Invalid argument' verbs b "$PROGRAMS/datagram" -l "$sl" "$(ipv4 a)" "$QPN"
	done
}

test_a_reply_finds_its_way_on_every_gid() {
	xroce_hosts
	listen a -r
	verbs b "$PROGRAMS/datagram" -r -g 0 fe80::ff:fe00:1 "$QPN"
	verbs b "$PROGRAMS/datagram" -r -g 1 "$(ipv4 a)" "$QPN"
	verbs b "$PROGRAMS/datagram" -r -g 2 "$(ipv6 a)" "$QPN"
}

test_a_datagram_over_the_mtu_fails_at_the_sender() {
	xroce_hosts 4296
	listen a
	expect_failure 'local length error|Invalid argument' \
		verbs b "$PROGRAMS/datagram" -s 4097 "$(ipv4 a)" "$QPN"
	expect_counter b sent_pkts -eq 0
}

# check
test_multicast_reaches_every_member_once() {
	bridged_hosts 1500 a b
	start_xroce
	check_group 1 239.1.2.3
	check_group 2 ff0e::123
}
