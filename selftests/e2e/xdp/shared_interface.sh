# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Sharing an interface and a machine.

active_mtu_is() {
	verbs a ibv_devinfo | grep -E "active_mtu:\s+$1 " >/dev/null
}

set_mtu() {
	on a ip link set "$NIC" mtu "$1"
	on b ip link set "$NIC" mtu "$1"
}

test_the_active_mtu_follows_the_interface() {
	xroce_hosts 1500
	active_mtu_is 1024
	set_mtu 4296
	wait_until active_mtu_is 4096
	pair a b ibv_rc_pingpong -g 2 -m 4096 -s 10000 -c -n 10
	set_mtu 9000
	wait_until active_mtu_is 4096
	pair a b ibv_rc_pingpong -g 2 -m 4096 -s 10000 -c -n 10
	set_mtu 1500
	wait_until active_mtu_is 1024
}

test_interfaces_that_disagree_on_the_mtu_give_an_error() {
	bridged_hosts 4296 a b
	on a ip link set "$NIC" mtu 1500
	start_xroce
	serve server a ibv_rc_pingpong -g 1 -m 1024
	expect_failure 'Failed status' verbs b ibv_rc_pingpong -g 1 -m 4096 "$(ipv4 a)"
}

busy_queues() {
	on "$1" ethtool -S "$NIC" | awk '/rx_queue_[0-9]+_xdp_redirect/ && $2 > 0' | wc -l
}

# one link: it is about XDP
test_every_qp_gets_its_packets_from_any_of_four_queues() {
	routed_hosts
	# So that the router hashes. On Linux 6.6 it would take the sender's queue less one, never the last.
	on b ethtool -L "$NIC" tx 1
	start_xroce --native
	pair a b ib_write_bw -F -x 1 -n 10 -s 4096 --qp 64
	expect_counter a rx_write_requests -eq 640
	expect "$(busy_queues a)" -eq 4
}

# one link: it is about XDP
test_two_processes_share_one_queue() {
	local host

	two_hosts
	for host in a b; do
		on "$host" ethtool -L "$NIC" rx 1 tx 1
	done
	start_xroce --native
	serve first-server a "$PROGRAMS/bytecheck" -p 19001 -S 2
	serve second-server a "$PROGRAMS/bytecheck" -p 19002 -S 3
	spawn first b xroce run -- "$PROGRAMS/bytecheck" -p 19001 -S 2 "$(ipv4 a)"
	spawn second b xroce run -- "$PROGRAMS/bytecheck" -p 19002 -S 3 "$(ipv4 a)"
	finish first second first-server second-server
	expect "$(busy_queues a)" -eq 1
}

test_ping_tcp_and_udp_are_undisturbed() {
	xroce_hosts
	start_pair a b ibv_rc_pingpong -g 1 -s 100000 -e -n 100000000
	wait_until counter_is a rcvd_msgs -gt 0
	on b ip neighbour flush dev "$NIC"
	on b ping -q -A -c 20 -w 30 "$(ipv4 a)"
	on b ping -q -A -c 20 -w 30 -s 5000 "$(ipv6 a)"
	spawn iperf a iperf3 --server --forceflush
	wait_for_listener iperf
	on b iperf3 --client "$(ipv4 a)" --bytes 20M
	wait_for_output iperf 'test #2'
	on b iperf3 --client "$(ipv6 a)" --bytes 100K --udp --bitrate 10M
	! has_exited client || fail "the RDMA transfer ended"
}

direct_mode() {
	run_servers_with xroce run --direct --
	pair a b "$PROGRAMS/bytecheck" --atomics
	pair a a "$PROGRAMS/bytecheck" -S 2 -s 100000
	run_clients_with xroce run --direct --
	pair a b "$PROGRAMS/bytecheck" -g 2 -S 3
	pair a b ib_send_lat -F -x 1 -n 100
	on b ping -q -c 1 "$(ipv4 a)"
	expect_no_damage a b
	run_clients_with xroce run --
}

# one link: direct mode needs XDP
test_direct_mode_moves_every_byte() {
	at_each_mtu direct_mode "$NO_MEMORY_LINK"
	tear_down
	xroce_hosts 4296 --native
	direct_mode
}

# one link: direct mode needs XDP
test_direct_mode_takes_the_interfaces_own_queues() {
	xroce_hosts
	spawn direct a xroce run --direct -- "$PROGRAMS/datagram"
	wait_for_output direct '^qpn='
	expect "$(find "/proc/${PID[direct]}/fd" -lname 'socket:*' | wc -l)" -ge 5
	expect_failure 'busy' on a xroce run --direct -- "$PROGRAMS/datagram"
	pair a b ibv_rc_pingpong -g 1 -n 10
}

# How often any thread of the process has been given a CPU, and for how long.
cpu_use() {
	cat "/proc/$1"/task/*/status | awk '/ctxt_switches/ { sum += $2 } END { print sum }'
	cut -d ' ' -f 14,15 "/proc/$1/stat"
}

sleeps_for_a_second() {
	local before
	before=$(cpu_use "$1")

	sleep 1
	[[ $(cpu_use "$1") == "$before" ]]
}

shared_mapping_bytes() {
	local range permissions name total=0

	while read -r range permissions _ _ _ name; do
		[[ $permissions != *s || $name == *stats* ]] ||
			total=$((total + 0x${range#*-} - 0x${range%-*}))
	done <"/proc/$1/maps"
	echo "$total"
}

test_an_idle_process_uses_no_cpu_and_little_memory() {
	xroce_hosts 4296
	start_pair a b ibv_rc_pingpong -g 1 -e -n 100000000
	wait_until counter_is a rcvd_msgs -gt 100
	stop client
	start_listener idle a xroce run -- "$PROGRAMS/datagram" -r
	verbs b "$PROGRAMS/datagram" -r "$(ipv4 a)" "$QPN"
	wait_until sleeps_for_a_second "${PID[idle]}"
	# Its last SEND either was acknowledged, or fails and ends it.
	wait_until holds_or_has_exited server sleeps_for_a_second "${PID[server]}"
	expect "$(shared_mapping_bytes "${PID[idle]}")" -gt 0
	expect "$(shared_mapping_bytes "${PID[idle]}")" -le $((32 << 20))
}
