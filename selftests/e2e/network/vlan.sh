# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# VLAN devices on the interface.
# one link: only XDP reads and sets tags

vlan_hosts() {
	bridged_hosts 1500 a b
	start_xroce_for_vlans "$@"
	add_vlan a b
	add_vlan b a
}

# vmtest
test_gids_follow_a_vlan_device_and_their_sl_is_its_pcp() {
	local gid

	vlan_hosts "$NO_MEMORY_LINK"
	expect_match "^  4 +198.51.100.1 +RoCE v2 +$VLAN \(VLAN 100\)$" "$(on a xroce status)"
	start_capture a
	for gid in 3 4 5; do
		pair a b ibv_rc_pingpong -g "$gid" -l 2 -s 20000 -e -n 10
	done
	pair a a ibv_rc_pingpong -g 4 -e -n 10
	pair a b ib_write_bw -F -x 4 -S 2 -n 5
	stop_capture
	expect "$(tags_of infiniband)" = '100 2'
	expect_no_damage a b
	on a ip link delete "$VLAN"
	wait_until status_is a '[.gids[].index]' '[0,1,2]'
}

test_a_reply_keeps_the_vlan_and_the_sl() {
	vlan_hosts
	start_listener echo a xroce run -- "$PROGRAMS/datagram" -r
	start_capture a
	verbs b "$PROGRAMS/datagram" -r -l 5 -g 3 fe80::ff:fe00:1 "$QPN"
	verbs b "$PROGRAMS/datagram" -r -l 5 -g 4 198.51.100.1 "$QPN"
	verbs b "$PROGRAMS/datagram" -r -l 5 -g 5 2001:db8:1::1 "$QPN"
	stop_capture
	expect "$(tags_of infiniband)" = '100 5'
}

test_the_memory_link_keeps_the_vlan_and_the_sl() {
	vlan_hosts
	expect_same_datagrams_on_both_links -l 5 -g 4 198.51.100.1
	expect_match ' sl=5 ' "$(output listener)"
}

test_a_connection_takes_its_vlan_and_the_egress_map() {
	vlan_hosts
	start_capture a
	rping_pair a b 2001:db8:1::1
	rping_pair a b "fe80::ff:fe00:1%$VLAN"
	serve_cm server a ib_write_lat -R -F -n 5 -T 104
	verbs b ib_write_lat -R -F -n 5 -T 104 198.51.100.1
	finish server
	stop_capture
	expect "$(decode infiniband vlan.id | sort -u)" = 100
	expect "$(tags_of 'infiniband.bth.opcode == 10 && ip.dsfield.dscp == 26')" = '100 3'
}

test_multicast_is_joined_and_arrives_on_a_vlan() {
	vlan_hosts
	start_listener member a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	expect_match 239.1.2.3 "$(on a ip maddress show dev "$VLAN")"
	verbs b "$PROGRAMS/datagram" -g 4 -l 6 -i 1 239.1.2.3 0xffffff
	wait_for_output member '^id=1 .*sl=6 '
}
