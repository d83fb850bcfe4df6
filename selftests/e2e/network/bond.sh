# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce on a bond.
# one link: it is about XDP

# a's $NIC is a bond of m0 and m1, which takes the MAC address of whichever is active.
bonded_hosts() {
	local member

	bridged_hosts 1500 b
	add_host a
	on a ip link add "$NIC" type bond mode active-backup miimon 100 fail_over_mac active 2>/dev/null ||
		kernel_lacks bonding
	for member in m0 m1; do
		add_cable 1500 a "$member" switch "to-$member"
		on switch ip link set "to-$member" master br0 up
		on switch ethtool -K "to-$member" tx-vlan-offload off
		on a ip link set "$member" master "$NIC"
	done
	on a ip link set "$NIC" up
	on a ip address add 192.0.2.1/24 dev "$NIC"
	on a ip address add 2001:db8::1/64 dev "$NIC" nodad
	wait_for_links a
}

members_state() {
	on a ethtool -k m0
	on a ethtool -k m1
}

test_a_vlan_on_a_bond_carries_every_byte_through_a_failover() {
	local before received options=(-g 4 -s 20000 -n 400)

	bonded_hosts
	before=$(members_state)
	start_xroce_for_vlans
	expect "$(device_status a .xdp_mode)" = '"native"'
	expect_match 'rx-vlan-offload: off' "$(on a ethtool -k m1)"
	add_vlan a b
	add_vlan b a
	expect_failure 'as a bond does' on a env XROCE_LOG=debug xroce run --direct -- "$PROGRAMS/datagram"

	# Slow enough for the failover to come in the middle.
	on b xroce fault drop --probability 20% --direction tx
	serve server a "$PROGRAMS/bytecheck" "${options[@]}"
	spawn client b xroce run -- "$PROGRAMS/bytecheck" "${options[@]}" "$(ipv4 a)"
	wait_until counter_is a rcvd_msgs -gt 0
	halt "${PID[client]}"
	on b xroce fault clear
	on a ip link set "$NIC" type bond active_slave m1
	on switch ip link set to-m0 down
	received=$(counter a rcvd_msgs)
	kill -CONT "${PID[client]}"
	finish client server
	expect_counter a rcvd_msgs -gt "$received"
	on a xroce down "$NIC"
	expect "$(members_state)" = "$before"
}
