# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Traffic within a host depends on no interface.
# slow under emulation
# both links

# after CONDITION WORD...: ip does that, the device's status comes to meet the condition, and each
# connection still carries messages.
after() {
	on a ip "${@:2}"
	wait_until status_is a "$1" true
	resume talkers "round $((++ROUND))\."
}

qps_outlive_the_network() {
	local lacks='[.gids[].address] | index("192.0.2.1") or index("2001:db8::1") | not'

	ROUND=0
	spawn talkers a xroce run -- "$PROGRAMS/own_traffic"
	wait_for_output talkers '^round 0'
	after 'all(.gids[]; .address != "192.0.2.1")' -4 address flush dev "$NIC"
	after 'any(.gids[]; .address == "192.0.2.1")' address add 192.0.2.1/24 dev "$NIC"
	after '.mtu == 1024' link set "$NIC" mtu 1500
	after true route flush table main
	on b ip link set "$NIC" down
	after '.state == "DOWN"' link show "$NIC"
	after '.state == "DOWN"' link set "$NIC" down
	after "$lacks" address flush dev "$NIC"
	on b ip link set "$NIC" up
	on a ip link set "$NIC" up
	after '.gids[1].address == "198.51.100.1"' address add 198.51.100.1/24 dev "$NIC"
}

# check
test_qps_outlive_the_network_by_memory() {
	xroce_hosts 9000
	qps_outlive_the_network
	expect_counter a sent_bells -gt 0
}

# check
test_qps_outlive_the_network_on_the_ordinary_link() {
	xroce_hosts 9000 "$NO_MEMORY_LINK"
	qps_outlive_the_network
	after true link set lo mtu 1500
	expect_counter a sent_by_memory -eq 0
}

# one link: the automatic device is always on sockets
# check
test_qps_outlive_the_automatic_devices_interface() {
	two_hosts 9000
	use_socket_link
	qps_outlive_the_network
	after '.interface == "lo"' link delete "$NIC"
	after '.mtu == 1024' link set lo mtu 1500
}

# one link: the guard takes a multicast frame only from a present address
test_multicast_outlives_the_network_on_sockets() {
	local -A gid=([239.1.2.3]=1 [ff0e::123]=2)
	local group change

	two_hosts
	use_socket_link
	for group in "${!gid[@]}"; do
		start_listener "$group" a xroce run -- "$PROGRAMS/datagram" -j "$group"
		spawn "sender-$group" a xroce run -- "$PROGRAMS/datagram" -g "${gid[$group]}" -e 10 \
			"$group" 0xffffff
	done
	for change in "b link set $NIC down" "a link set $NIC down" "a address flush dev $NIC" \
		"a link delete $NIC"; do
		echo "$change"
		# shellcheck disable=SC2086
		on "${change%% *}" ip ${change#* }
		for group in "${!gid[@]}"; do
			wait_until has_lines "$group" $(($(output "$group" | wc -l) + 10))
		done
	done
}

test_a_disconnect_arrives_after_the_address_has_gone() {
	xroce_hosts
	serve_cm server a rping -s -a "$(ipv4 a)"
	spawn client a xroce run -- rping -c -a "$(ipv4 a)"
	wait_until cm_ids_are a ESTABLISHED 2
	on a ip -4 address flush dev "$NIC"
	wait_until status_is a '[.gids[].address] | index("192.0.2.1")' null
	stop client
	wait_for_output server 'DISCONNECT EVENT'
}

test_the_path_mtu_may_exceed_the_interfaces_within_the_host() {
	local options

	for options in '' "$NO_MEMORY_LINK"; do
		xroce_hosts 1500 ${options:+"$options"}
		pair a a ibv_rc_pingpong -g 1 -m 4096 -s 100000 -c -e -n 20
		pair a a ibv_uc_pingpong -g 2 -m 4096 -s 10000 -c -e -n 20
		expect_no_damage a
		start_pair a b ibv_rc_pingpong -g 1 -m 4096
		wait_for_output server 'Failed to modify QP to RTR'
		tear_down
	done
}
