# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The automatic device is one adapter, whatever else its host has.
# slow under emulation
# one link: the automatic device is always on sockets

# Each host's device then lasts to the end of the test.
keep_devices() {
	local host

	use_socket_link
	for host; do
		spawn "sleeper-$host" "$host" xroce run -- sleep 1000
		wait_for_output "sleeper-$host" started
	done
}

# remove_family -4|-6
remove_family() {
	local host

	for host in a b; do
		if [[ $1 == -6 ]]; then
			on "$host" sysctl -qw net.ipv6.conf.all.disable_ipv6=1
		else
			on "$host" ip -4 address flush dev "$NIC"
		fi
	done
}

# With a container on it, and the address that it has on every host.
add_docker_bridge() {
	on "$1" ip -batch - <<-EOF
		link add docker0 up type bridge
		address add 172.17.0.1/16 dev docker0
		link add vethc master docker0 up type veth peer name container
		link set container up
	EOF
	wait_until has_link_local_address "$1" docker0
}

# add_vpn HOST ADDRESS: tun0, at MTU 1280. What is sent into it is lost.
add_vpn() {
	spawn "vpn-$1" "$1" socat -u "TUN:$2/24,tun-name=tun0,iff-up,iff-no-pi" /dev/null
	wait_while_running "vpn-$1" has_link_local_address "$1" tun0
	on "$1" ip link set tun0 mtu 1280
}

# route_all_into_vpn HOST: as wg-quick does.
route_all_into_vpn() {
	on "$1" ip -batch - <<-EOF
		route add default dev tun0 table 51820
		rule add not fwmark 51820 table 51820
		rule add table main suppress_prefixlength 0
	EOF
}

# every_rule_connects ADDRESS_OF_A [RULE...]: all but those named.
every_rule_connects() {
	local rule server client tried=

	verbs a "$PROGRAMS/gid_rules" >"$WORK/rules-a.log"
	verbs b "$PROGRAMS/gid_rules" >"$WORK/rules-b.log"
	expect "$(output rules-a | wc -l)" -eq 6
	while read -r -u 9 rule server client; do
		[[ " ${*:2} " != *" $rule "* && $tried != *" $server/$client "* ]] || continue
		tried+=" $server/$client "
		echo "$rule takes GIDs $server and $client"
		serve server a "$PROGRAMS/bytecheck" -g "$server" -n 2 -s 10000
		spawn client b xroce run -- "$PROGRAMS/bytecheck" -g "$client" -n 2 -s 10000 "$1"
		finish client server
	done 9< <(join --nocheck-order "$WORK/rules-a.log" "$WORK/rules-b.log")
}

# stock_programs_connect ADDRESS_OF_A
stock_programs_connect() {
	local family=() port=18515

	serve server a ibv_rc_pingpong -g 1 -e -c -n 10
	# The program's TCP side channel listens on IPv4 only, whatever the device.
	if [[ $1 == *:* ]]; then
		family=(-6) port=18516
		spawn relay a socat TCP6-LISTEN:$port TCP4:127.0.0.1:18515
		wait_for_listener relay
	fi
	spawn client b xroce run -- ibv_rc_pingpong -g 1 -e -c -n 10 -p $port "$1"
	finish client server
	rping_pair a b "$1"
	serve server a env UCX_TLS=rc_v ucx_perftest "${family[@]}"
	spawn client b xroce run -- env UCX_TLS=rc_v ucx_perftest "${family[@]}" "$1" \
		-t tag_bw -s 10000 -n 20 -w 1
	finish client server
	expect_counter a rcvd_bytes -ge 200000
}

# hosts_connect ADDRESS_OF_A [RULE...]
hosts_connect() {
	keep_devices a b
	every_rule_connects "$@"
	stock_programs_connect "$1"
}

test_hosts_connect_on_ipv4_alone() {
	two_hosts
	remove_family -6
	hosts_connect "$(ipv4 a)"
}

test_hosts_connect_on_ipv6_alone() {
	two_hosts
	remove_family -4
	add_docker_bridge a
	hosts_connect "$(ipv6 a)"
}

test_hosts_connect_on_routed_ipv6_alone() {
	routed_hosts
	remove_family -4
	hosts_connect "$(ipv6 a)"
}

# As where hosts speak BGP: the interface has only its link-local address.
test_hosts_connect_from_an_ipv6_address_on_loopback() {
	routed_hosts
	remove_family -4
	on router ip -batch - <<-EOF
		address add fe80::1/64 dev to-a nodad
		route add 2001:db8:2::1 via fe80::ff:fe00:1 dev to-a
	EOF
	on a ip -batch - <<-EOF
		route replace default via fe80::1 dev $NIC
		address flush dev $NIC scope global
		address add 2001:db8:2::1 dev lo
	EOF
	keep_devices a b
	every_rule_connects 2001:db8:2::1
	rping_pair b a "$(ipv6 b)"
}

# GID 0 is routable on a, and on b link-local, as on an adapter.
test_link_local_addresses_connect_on_ipv6_alone() {
	two_hosts
	remove_family -4
	keep_devices a
	on b xroce up "$NIC" >/dev/null
	expect "$(device_status b '.gids[0].address')" = '"fe80::ff:fe00:2"'
	serve server a "$PROGRAMS/bytecheck" -g 0 -n 2 -s 10000
	spawn client b xroce run -- "$PROGRAMS/bytecheck" -g 0 -n 2 -s 10000 "$(ipv6 a)"
	finish client server
	on b ip address flush dev "$NIC" scope global
	rping_pair a b "fe80::ff:fe00:1%$NIC"
	rping_pair b a "fe80::ff:fe00:2%$NIC"
}

# Only a table for the source address has a default route. The main one leads to the peer's subnet,
# and there is another interface, with a lower index.
test_hosts_connect_with_policy_routing() {
	local -A near=([a]=192.0.2. [b]=198.51.100.) far=([a]=198.51.100. [b]=192.0.2.)
	local host

	add_host router
	on router sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
	for host in a b; do
		add_host "$host"
		on "$host" ip -batch - <<-EOF
			link add storage up type veth peer name disk
			link set disk up
			address add 10.0.0.1/24 dev storage
		EOF
		add_cable 1500 "$host" "$NIC" router "to-$host"
		on router ip link set "to-$host" up
		on router ip address add "${near[$host]}254/24" dev "to-$host"
		configure_host "$host" "${near[$host]}"
		wait_for_links "$host"
		on "$host" ip -batch - <<-EOF
			address flush dev $NIC to 2001:db8::/32
			route add default via ${near[$host]}254 table 100
			rule add from $(ipv4 "$host") table 100
			route add ${far[$host]}0/24 via ${near[$host]}254
		EOF
	done
	# As on any adapter, GID 0 is link-local, and crosses no router.
	hosts_connect "$(ipv4 a)" zero
}

test_hosts_connect_beside_a_docker_bridge_and_a_vpn() {
	two_hosts 9000
	add_docker_bridge a
	add_docker_bridge b
	add_vpn a 10.8.0.2
	on a ip route add default via 192.0.2.254
	route_all_into_vpn a
	hosts_connect "$(ipv4 a)"
}

test_a_vpn_does_not_lower_the_mtu() {
	two_hosts 9000
	add_vpn a 10.8.0.2
	keep_devices a b
	expect "$(device_status a .mtu) $(device_status b .mtu)" = '4096 4096'
	pair a b ib_write_bw -F -n 10
}

# As NetworkManager makes it, and not from the MAC.
test_gid_0_is_the_link_local_address_that_the_interface_has() {
	local host

	two_hosts
	for host in a b; do
		on "$host" ip -6 address flush dev "$NIC" scope link
		on "$host" ip address add "fe80::$host:1234/64" dev "$NIC" nodad
	done
	keep_devices a b
	every_rule_connects "$(ipv4 a)"
	expect "$(device_status a '[.gids[].address]')" = '["fe80::a:1234","192.0.2.1","2001:db8::1"]'
}

# second_network MTU: c is on eth1 of a, which has its default route through $NIC.
second_network() {
	two_hosts 9000
	on a ip route add default via 192.0.2.254 metric 100
	add_host c
	add_cable "$1" a eth1 c "$NIC"
	on a ip -batch - <<-EOF
		link set eth1 up
		address add 198.51.100.1/24 dev eth1
		address add 2001:db8:1::1/64 dev eth1 nodad
	EOF
	configure_host c 198.51.100. 2001:db8:1::
	wait_for_links c
	wait_until has_link_local_address a eth1
}

test_rdma_cm_connects_through_any_interface_at_its_mtu() {
	second_network 9000
	on a ip link set eth1 mtu 1280
	keep_devices a c
	expect "$(device_status a '[.mtu, .gids[1:][].address]')" = '[4096,"192.0.2.1","2001:db8::1"]'
	expect "$(verbs a ibv_devinfo -v | grep -c 'GID\[')" -eq 3
	rping_pair a c 198.51.100.1 -S 20000
	rping_pair c a 198.51.100.3 -S 20000
	rping_pair c a 2001:db8:1::3 -S 20000
	udaddy_pair c a
}

test_rdma_cm_connects_to_every_local_address() {
	local address

	second_network 1500
	on a ip link add unplugged type bridge
	on a ip address add 172.17.0.1/16 dev unplugged
	keep_devices a
	for address in 127.0.0.1 ::1 192.0.2.1 198.51.100.1 2001:db8:1::1 172.17.0.1; do
		rping_pair a a "$address"
	done
}

test_the_links_of_many_containers_leave_room_for_an_address() {
	local pair

	two_hosts
	for pair in {1..35}; do
		echo "link add outer$pair up type veth peer name inner$pair"
		echo "link set inner$pair up"
	done | on a ip -batch -
	wait_until has_link_local_address a outer35
	keep_devices a
	on a ip address add 10.8.0.2/24 dev outer35
	on a ip link set "$NIC" mtu 9000
	adapter_is '["eth0","ACTIVE",4096,"192.0.2.1"]'
	rping_pair a a 10.8.0.2
}

adapter_is() {
	wait_until status_is a '[.interface, .state, .mtu, .gids[1].address]' "$1"
}

# check
test_it_follows_the_default_route() {
	second_network 1500
	keep_devices a c
	adapter_is '["eth0","ACTIVE",4096,"192.0.2.1"]'
	on a ip route add default via 198.51.100.3 metric 50
	adapter_is '["eth1","ACTIVE",1024,"198.51.100.1"]'
	pair c a "$PROGRAMS/bytecheck" -n 2 -s 10000
	on a ip route add default via 192.0.2.254 table 7
	on a ip rule add table 7
	adapter_is '["eth0","ACTIVE",4096,"192.0.2.1"]'
	on a ip -4 route flush table 7
	on a ip -4 route flush exact default
	on a ip -4 address flush dev eth1
	on a ip route add default via 2001:db8:1::3
	adapter_is '["eth1","ACTIVE",1024,"2001:db8:1::1"]'
	on a ip address add 198.51.100.9/24 dev eth1
	adapter_is '["eth1","ACTIVE",1024,"198.51.100.9"]'
	on a ip link delete eth1
	on a ip link delete "$NIC"
	adapter_is '["lo","ACTIVE",4096,"127.0.0.1"]'
}

test_it_leaves_an_idle_bridge_for_a_network() {
	two_hosts
	on a ip link set "$NIC" down
	add_docker_bridge a
	keep_devices a
	adapter_is '["docker0","ACTIVE",1024,"172.17.0.1"]'
	on a ip link set container down
	adapter_is '["docker0","DOWN",1024,"172.17.0.1"]'
	on a ip link set "$NIC" up
	adapter_is '["eth0","ACTIVE",1024,"192.0.2.1"]'
}

port_events_are() {
	[[ $(output watcher | grep -o 'PORT_[A-Z]*' | xargs) == "$*" ]]
}

test_the_port_follows_the_carrier() {
	local host events=()

	two_hosts
	add_docker_bridge a
	keep_devices a b
	spawn watcher a xroce run -- stdbuf -oL ibv_asyncwatch
	wait_for_output watcher 'async event FD'
	for host in a b; do
		on "$host" ip link set "$NIC" down
		events+=(PORT_ERR)
		wait_until port_events_are "${events[@]}"
		adapter_is '["eth0","DOWN",1024,"192.0.2.1"]'
		pair a a ibv_rc_pingpong -g 1 -e -n 10
		on "$host" ip link set "$NIC" up
		events+=(PORT_ACTIVE)
		wait_until port_events_are "${events[@]}"
	done
	wait_for_links a b
	pair a b ibv_rc_pingpong -g 1 -e -n 10
}

test_a_program_that_starts_in_an_outage_has_an_active_port() {
	two_hosts
	keep_devices a
	on b ip link set "$NIC" down
	adapter_is '["eth0","DOWN",1024,"192.0.2.1"]'
	spawn watcher a xroce run -- stdbuf -oL ibv_asyncwatch
	wait_for_output watcher 'async event FD'
	expect "$(verbs a cat /sys/class/infiniband/xroce0/ports/1/state)" = '4: ACTIVE'
	pair a a ib_write_bw -F -n 10
	on a ip link set "$NIC" mtu 9000
	adapter_is '["eth0","DOWN",4096,"192.0.2.1"]'
	on b ip link set "$NIC" up
	adapter_is '["eth0","ACTIVE",4096,"192.0.2.1"]'
	on b ip link set "$NIC" down
	wait_until port_events_are PORT_ERR
}

test_a_host_that_is_unplugged_has_an_active_port() {
	two_hosts
	on b ip link set "$NIC" down
	keep_devices a
	adapter_is '["lo","ACTIVE",4096,"127.0.0.1"]'
	rping_pair a a "$(ipv4 a)"
}
