# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Established paths follow the network.

# With a tag, the kernel's neighbour table has no part in sending. A socket always uses it.
TAGGED=()
! on_xdp || TAGGED=(--priority-tag)

# change_mac HOST MAC: and announces it, as a bond does at a failover.
change_mac() {
	on "$1" sysctl -qw "net.ipv4.conf.$NIC.arp_notify=1" "net.ipv6.conf.$NIC.ndisc_notify=1"
	on "$1" ip link set "$NIC" address "$2"
}

# start_patient_traffic GID_INDEX: with a timeout that a loaded machine does not use up.
start_patient_traffic() {
	start_pair a b ib_read_bw -F -e -N -x "$1" -s 64 -t 1 -u 18 -n 100000000
	expect_traffic a
}

test_qps_outlive_a_change_of_mac() {
	local gid

	xroce_hosts 1500 "${TAGGED[@]}"
	for gid in 1 2; do
		start_patient_traffic "$gid"
		change_mac a "02:00:00:00:0$gid:01"
		expect_traffic a
		change_mac b "02:00:00:00:0$gid:02"
		expect_traffic a
		stop_all
	done
}

test_address_handles_outlive_a_change_of_mac() {
	xroce_hosts 1500 "${TAGGED[@]}"
	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	spawn sender b xroce run -- "$PROGRAMS/datagram" -e 1 "$(ipv4 a)" "$QPN"
	expect_traffic a
	change_mac a 02:00:00:00:01:01
	expect_traffic a
	change_mac b 02:00:00:00:01:02
	expect_traffic a
}

test_qps_follow_a_new_gateway() {
	routed_hosts
	on router ip -batch - <<-EOF
		link add spare link to-a up type macvlan mode bridge
		address add 192.0.2.253/32 dev spare
	EOF
	on router sysctl -qw net.ipv4.conf.{to-a,spare}.arp_ignore=1 net.ipv4.conf.{all,spare}.rp_filter=0
	start_xroce "${TAGGED[@]}"
	start_patient_traffic 1
	on a ip route replace default via 192.0.2.253
	# The old gateway falls silent, and tells nobody.
	on a ip neighbour replace 192.0.2.254 lladdr "$(on router cat /sys/class/net/to-a/address)" dev "$NIC"
	on router ip link set to-a address 02:00:00:00:ff:01
	expect_traffic a
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_a_new_daemon_renews_the_paths() {
	xroce_hosts 1500 "${TAGGED[@]}"
	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	spawn sender b xroce run -- "$PROGRAMS/datagram" -e 1 "$(ipv4 a)" "$QPN"
	expect_traffic a
	signal_daemon b KILL
	change_mac a 02:00:00:00:01:01
	on b xroce up "${TAGGED[@]}" "$NIC"
	expect_traffic a
}

# one link: a user has one socket device
test_two_devices_of_one_host_reach_each_other() {
	add_host a
	add_cable 1500 a "$NIC" a eth1
	configure_host a
	on a ip link set eth1 up
	on a ip address add 192.0.2.2/24 dev eth1
	wait_for_links a
	wait_until has_link_local_address a eth1
	on a xroce up "$NIC"
	on a xroce up eth1
	spawn server a xroce run -- rping -s -a 192.0.2.2 -C 3 -V
	wait_until holds_or_has_exited server listens_on_second_device
	verbs a rping -c -I 192.0.2.1 -a 192.0.2.2 -C 3 -V
	finish server
	expect_counter a rcvd_msgs -gt 0
	expect_counter a guard_looped -eq 0
}

listens_on_second_device() {
	[[ $(on a xroce status xroce1) == *listens* ]]
}
