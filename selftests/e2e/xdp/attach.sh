# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Bringing a device up and down: the XDP program, and what is left afterwards.
# one link: it is about XDP

program_id() {
	on a ip -json link show "$NIC" | jq '.[0].xdp.prog.id'
}

test_down_leaves_the_host_as_it_was() {
	local before

	two_hosts
	on a ethtool -K "$NIC" txvlan off
	before=$(host_state a)
	on a xroce up "$NIC"
	expect_match 'rx-vlan-offload: off' "$(on a ethtool -k "$NIC")"
	start_listener member a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	on a xroce down "$NIC"
	expect_host_state a "$before"

	on a xroce up "$NIC"
	signal_daemon a TERM
	expect_host_state a "$before"
	expect "$(ls /run/xroce)" = lock
}

test_a_failed_up_names_the_cause_and_changes_nothing() {
	local before

	two_hosts
	share_build
	before=$(host_state a)
	expect_failure 'no interface eth9' on a xroced eth9
	expect_failure '--generic needs XDP.*lo is not Ethernet' on a xroced --generic lo
	expect_failure 'needs root' on a as-user 1001 xroced --native "$NIC"
	expect_failure 'lacks cap_sys_admin' on a setpriv --bounding-set -sys_admin xroced "$NIC"
	RELEASE=6.5.0 expect_failure 'needs 6.6 or later' disguised kernel on a xroced "$NIC"
	expect_failure 'only queues 0 to 3' on a xroced --zero-copy-queues 3-4 "$NIC"
	expect_failure 'nothing is up on eth0' on a xroced --cleanup "$NIC"
	# This one fails last of all, with the program attached and a port made.
	on a xroce up "$NIC"
	expect_failure 'already up, as xroce0' on a xroced "$NIC"
	mkdir "$(dirname /run/xroce/*/xroce0.state)/xroce0.new"
	on a xroce down "$NIC"
	expect_failure 'cannot serve xroce0' on a xroced "$NIC"
	expect_host_state a "$before"
}

test_a_program_attached_by_ip_link_is_adopted_and_survives_down() {
	local id

	two_hosts 4296
	on a ip link set dev "$NIC" xdp obj "$BUILD/xroce.bpf.o" sec xdp.frags
	id=$(program_id)
	on b ping -c 1 "$(ipv4 a)"
	for _ in 1 2; do
		start_xroce
		expect "$(device_status a .attached_by)" = '"ip link"'
		expect_counter a xdp_delivered -eq 0
		pair a b ibv_rc_pingpong -g 1 -m 4096 -e -n 50
		on a xroce down "$NIC"
		on b xroce down "$NIC"
		expect "$(program_id)" = "$id"
	done
	# It is idle: the kernel sees port 4791 again, and answers that nobody listens there.
	expect_failure refused on b bash -c "exec 3<>/dev/udp/$(ipv4 a)/4791; echo >&3; cat <&3"
}

has_program() {
	[[ $(program_id) != null ]]
}

waits_for_a_lock() {
	[[ -n $(find "/proc/$(daemon_pid a)/fd" -lname /run/xroce/lock 2>/dev/null) ]]
}

# A veth keeps its link, so the lock holds the daemon back while the test plays the driver.
test_up_waits_for_a_link_that_attaching_resets() {
	local lock

	two_hosts
	mkdir /run/xroce
	exec {lock}>/run/xroce/lock
	flock "$lock"
	spawn up a xroce up "$NIC"
	wait_until waits_for_a_lock
	on b ip link set "$NIC" down
	flock --unlock "$lock"
	wait_until has_program
	sleep 0.5
	on b ip link set "$NIC" up
	finish up
	expect "$(output up)" = "xroce0 is ready on $NIC, with MTU 1024.
It uses XDP, as root's devices on Ethernet do, and serves every user."
}

# kill_starting_daemon CONDITION: as soon as that shell command holds on a.
kill_starting_daemon() {
	spawn daemon a xroced "$NIC"
	on a sh -c "until $1; do :; done; kill -KILL ${PID[daemon]}"
	stop daemon
}

test_down_restores_the_interface_after_a_daemon_died_while_attaching() {
	local before

	two_hosts
	before=$(host_state a)
	kill_starting_daemon "ethtool -k $NIC | grep -q '^tx-vlan-offload: off'"
	on a xroce down "$NIC"
	expect_host_state a "$before"

	kill_starting_daemon "ip link show $NIC | grep -q xdp"
	on a xroce up "$NIC"
	on a xroce down "$NIC"
	expect_host_state a "$before"
}

test_a_foreign_program_is_left_alone() {
	local before mode

	two_hosts
	for mode in xdpdrv xdpgeneric; do
		on a ip link set dev "$NIC" "$mode" obj "$BUILD/port.bpf.o" program xroce_hub_in
		before=$(host_state a)
		expect_failure "already has an XDP program \\(id $(program_id), " on a xroce up "$NIC"
		expect_host_state a "$before"
		on a ip link set dev "$NIC" "$mode" off
	done
}

test_hardware_gets_native_mode_if_its_driver_has_it() {
	bridged_hosts 1500 a
	disguised hardware start_xroce
	expect "$(device_status a .xdp_mode)" = '"native"'
	disguised hardware on switch xroce up br0
	expect "$(device_status switch .xdp_mode)" = '"generic"'
	serve server switch ibv_rc_pingpong -g 1 -e -n 50
	verbs a ibv_rc_pingpong -g 1 -e -n 50 192.0.2.254
	finish server
}

# A veth refuses when it has fewer queues than its other end, as NICs do for a jumbo MTU.
test_a_driver_that_refuses_gets_generic_mode_and_up_says_why() {
	local before

	bridged_hosts 1500 a b
	on a ethtool -L "$NIC" rx 1
	before=$(host_state a)
	expect_failure 'number of rx queues' on a xroce up --native "$NIC"
	expect_host_state a "$before"
	expect_match 'number of rx queues' "$(disguised hardware start_xroce 2>&1)"
	expect "$(device_status a .xdp_mode)" = '"generic"'
	pair a b ibv_rc_pingpong -g 1 -e -n 50
	on a xroce down "$NIC"
	expect_host_state a "$before"
}

test_peers_are_reached_through_a_gateway() {
	routed_hosts
	start_xroce
	on a ip neighbour flush all
	start_listener echo b xroce run -- "$PROGRAMS/datagram" -r
	verbs a "$PROGRAMS/datagram" -r -g 1 "$(ipv4 b)" "$QPN"
	verbs a "$PROGRAMS/datagram" -r -g 2 "$(ipv6 b)" "$QPN"

	# An IPv4 route may have an IPv6 gateway.
	on a ip route replace default via inet6 2001:db8::fe dev "$NIC"
	verbs a "$PROGRAMS/datagram" -r -g 1 "$(ipv4 b)" "$QPN"

	on a ip route delete default
	expect_failure 'Network is unreachable' verbs a "$PROGRAMS/datagram" "$(ipv4 b)" 5
	on a sysctl -qw "net.ipv4.neigh.$NIC.retrans_time_ms=50"
	expect_failure 'No route to host' verbs a "$PROGRAMS/datagram" 192.0.2.77 5
}

gid_table_is() {
	[[ $(verbs a ibv_devinfo -v | sed -n 's/.*GID\[ *\([0-9]*\)\]:\s*\([^,]*\),.*/\1=\2/p' |
		xargs) == "$*" ]]
}

test_a_gid_keeps_its_index_while_its_address_exists() {
	local first=0=fe80::ff:fe00:1

	xroce_hosts
	wait_until gid_table_is "$first" 1=::ffff:192.0.2.1 2=2001:db8::1
	on a ip address add 198.51.100.1/24 dev "$NIC"
	on a ip address delete 192.0.2.1/24 dev "$NIC"
	wait_until gid_table_is "$first" 2=2001:db8::1 3=::ffff:198.51.100.1
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_until gid_table_is "$first" 2=2001:db8::1 3=::ffff:198.51.100.1
	on a ip link set "$NIC" address 02:00:00:00:00:09
	wait_until gid_table_is 0=fe80::ff:fe00:9 1=fe80::ff:fe00:1 2=2001:db8::1 3=::ffff:198.51.100.1
}

is_member() {
	[[ $(on a ip maddress show dev "$NIC") == *"$1"* ]]
}

is_no_member() {
	! is_member "$1"
}

test_joining_a_group_opens_the_filter_until_the_last_member_leaves() {
	xroce_hosts
	start_listener first a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	start_listener second a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	start_listener third a xroce run -- "$PROGRAMS/datagram" -j ff0e::102:304
	is_member 01:00:5e:01:02:03
	is_member 33:33:01:02:03:04
	stop first
	stop third
	wait_until is_no_member ff0e::102:304
	wait_until ports_are a 2
	is_member 239.1.2.3
	stop second
	wait_until is_no_member 239.1.2.3
}

test_a_multicast_frame_of_two_segments_reaches_every_member() {
	local member

	xroce_hosts 4296
	start_listener first a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	start_listener second a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	verbs b "$PROGRAMS/datagram" -i 1 -s 4096 -c 239.1.2.3 0xffffff
	verbs a "$PROGRAMS/datagram" -i 2 -s 4096 -c -j 239.1.2.3 -r 239.1.2.3 0xffffff
	for member in first second; do
		wait_for_output "$member" '^id=1 length=4096 .*checksum_ok=1'
		wait_for_output "$member" '^id=2 length=4096 .*checksum_ok=1'
	done
}

test_zero_copy_is_refused_by_a_driver_without_it() {
	xroce_hosts 1500 --zero-copy-queues 2-3
	XROCE_LOG=debug expect_failure 'queues for zero-copy: Operation not supported' \
		on a xroce run --direct -- "$PROGRAMS/datagram"
	wait_until ports_are a 1
}
