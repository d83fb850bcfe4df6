# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Links that hand a GSO buffer on whole, and both XDP modes on them.

# exchange_everything SERVER_ADDRESS: SEND, READ and WRITE, of one packet and of several.
exchange_everything() {
	rping_pair a b "$1" -S 20000
	expect_no_damage a b
}

# one link: it is about XDP
test_a_veth_gets_generic_mode_and_keeps_its_offloads() {
	local before

	two_hosts
	before=$(on b ethtool -k "$NIC")
	on a xroce up "$NIC"
	expect "$(device_status a .xdp_mode)" = '"generic"'
	expect "$(on b ethtool -k "$NIC")" = "$before"
}

# one link: it is about XDP
test_devices_in_either_mode_talk_to_each_other() {
	local modes gid

	two_hosts 4296
	for modes in 'generic generic' 'generic native' 'native native'; do
		on a xroce up "--${modes% *}" "$NIC"
		on b xroce up "--${modes#* }" "$NIC"
		expect "$(device_status a .xdp_mode) $(device_status b .xdp_mode)" = "\"${modes/ /\" \"}\""
		for gid in 0 1 2; do
			pair a b ibv_rc_pingpong -g "$gid" -m 4096 -s 100000 -e -c -n 20
		done
		pair a b ibv_ud_pingpong -g 2 -s 64 -e -n 20
		expect_no_damage a b
		expect "$(($(counter a rcvd_trains) > 0))" = "$([[ $modes == generic* ]] && echo 1 || echo 0)"
		on a xroce down "$NIC"
		on b xroce down "$NIC"
	done
}

# one link: it is about XDP
test_a_reply_and_its_ack_form_a_gso_buffer_only_on_a_virtual_link() {
	local gid buffers

	two_hosts 1500
	on a xroce up "$NIC" >/dev/null
	disguised hardware on b xroce up "$NIC" >/dev/null
	for gid in 0 1; do
		buffers=$(counter a sent_trains)
		pair a b ib_send_lat -F -x "$gid" -s 64 -n 1000
		expect_counter a sent_trains -gt "$buffers"
	done
	expect_counter b sent_trains -eq 0
}

# one link: it is about XDP
test_native_mode_is_had_or_refused() {
	bridged_hosts 1500 a
	expect_failure 'rule each other out' on a xroce up --native --generic "$NIC"
	expect_failure 'br0' on switch xroce up --native br0
	expect "$(on switch ip -json link show br0 | jq '.[0].xdp')" = null
}

# stack_on_cable WORD...: on each host, $NIC is made by `ip link add`, and the cable is "lower".
stack_on_cable() {
	local host

	add_host a
	add_host b
	add_cable 1600 a lower b lower
	for host in a b; do
		on "$host" ip link set lower up
		on "$host" ip link add "$NIC" mtu 1500 "${@//HOST/$(host_number "$host")}"
	done
}

exchange_on_the_stack() {
	configure_host a
	configure_host b
	wait_for_links a b
	start_xroce
	on a xroce doctor "$NIC"
	exchange_everything "$(ipv4 a)"
	exchange_everything "$(ipv6 a)"
	expect_counter a rcvd_trains -gt 0
}

test_a_bridge_carries_messages_of_several_packets() {
	stack_on_cable type bridge
	on a ip link set lower master "$NIC"
	on b ip link set lower master "$NIC"
	exchange_on_the_stack
}

test_a_macvlan_carries_messages_of_several_packets() {
	stack_on_cable link lower type macvlan mode bridge
	exchange_on_the_stack
}

test_a_tunnel_carries_messages_of_several_packets() {
	stack_on_cable type vxlan id 7 dstport 4789 local 198.51.100.HOST group 239.0.0.7 dev lower
	on a ip address add 198.51.100.1/24 dev lower
	on b ip address add 198.51.100.2/24 dev lower
	exchange_on_the_stack
}

test_a_whole_gso_buffer_counts_as_its_packets() {
	xroce_hosts
	pair a b ibv_rc_pingpong -g 1 -s 20480 -e -n 10
	expect_counter a rcvd_trains -ge 10
	expect_counter a rcvd_pkts -eq "$(counter b sent_pkts)"
	expect_counter a rcvd_pkts -ge 200
}

test_a_writes_first_packet_does_not_end_a_gso_buffer_that_arrives_whole() {
	xroce_hosts 4296
	pair a b ib_write_bw -F -x 1 -s 16384 -n 2000
	expect_counter a rx_write_requests -eq 2000
	expect "$(counter b sent_trains)" -lt 3000
	expect_no_damage a b
}

test_a_gso_buffer_spans_messages_that_end_in_a_short_packet() {
	local operation

	xroce_hosts 4296
	for operation in write send read; do
		pair a b "ib_${operation}_bw" -F -x 1 -s 4097 -n 3200 --post_list 16
	done
	expect $(($(counter a sent_trains) + $(counter b sent_trains))) -lt 4800
	expect_no_damage a b
}

test_padding_ends_when_the_link_begins_to_split_gso_buffers() {
	bridged_hosts 4296 a b
	start_xroce
	start_pair a b ib_write_bw -F -x 1 -s 16385 --run_infinitely
	wait_until counter_is a rcvd_trains -gt 100
	on switch tc qdisc replace dev to-a root tbf rate 20mbit burst 10kb limit 2mb
	split_gso_buffers
	wait_until counter_is a rx_write_requests -gt $(($(counter a rx_write_requests) + 300))
	expect_no_damage a b
}

# one link: it is about XDP
test_the_hosts_firewall_and_nat_do_not_touch_gso_buffers() {
	local host

	xroce_hosts
	for host in a b; do
		on "$host" nft -f - <<-EOF
			table inet host {
				chain output {
					type filter hook output priority 0
					udp dport 4791 counter drop
				}
				chain postrouting {
					type nat hook postrouting priority srcnat
					udp dport 4791 counter masquerade random
				}
			}
		EOF
	done
	exchange_everything "$(ipv4 a)"
	exchange_everything "$(ipv6 a)"
	expect_counter b sent_trains -gt 0
	expect "$(on b nft --json list table inet host | jq -c '[.. | .packets? | numbers]')" = '[0,0]'
}

# The kernel keeps frames for as long as it asks for their neighbour, and they count as unsent.
test_a_peer_that_falls_silent_does_not_stop_the_link() {
	xroce_hosts 1500 --no-trains
	start_pair a b ib_write_bw -F -x 1 -c UC -s 64 --run_infinitely
	wait_until counter_is b sent_pkts -gt 100
	on b sysctl -qw "net.ipv4.neigh.$NIC.retrans_time_ms=600000"
	on a ip link set "$NIC" arp off
	on b ip neighbour delete "$(ipv4 a)" dev "$NIC"
	TIME_LIMIT=10 wait_until counter_is b sent_pkts -gt $(($(counter b sent_pkts) + 2000))
}

# It splits what is above its burst, so short GSO buffers still arrive whole.
test_a_shaper_that_splits_long_gso_buffers_loses_nothing() {
	bridged_hosts 4296 a b
	start_xroce
	on switch tc qdisc replace dev to-a root tbf rate 1gbit burst 20kb limit 8mb
	pair a b ib_write_bw -F -x 1 -s 12288 -n 500
	expect_no_damage a b
}

# one link: it is about XDP
test_a_daemon_with_capabilities_and_another_user_id_sends_gso_buffers() {
	local all=+net_admin,+net_raw,+ipc_lock,+sys_admin,+bpf,+perfmon,+dac_override,+setpcap

	two_hosts
	on a xroce up "$NIC"
	on b setpriv --reuid 1001 --inh-caps "$all" --ambient-caps "$all" xroce up "$NIC"
	exchange_everything "$(ipv4 a)"
	expect_counter b sent_trains -gt 0
}
