# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# NICs with several queues, as a veth that is said to be hardware.
# one link: it is about XDP

hardware_hosts() {
	two_hosts 4296
	disguised hardware start_xroce "$@"
}

need_skbedit() {
	on a tc actions add action skbedit priority 1 2>/dev/null || kernel_lacks act_skbedit
}

queue_filter() {
	on a tc filter show dev "$NIC" egress
}

has_queue_filter() {
	[[ $(queue_filter) == *xroce_flow*skbedit* ]]
}

has_no_queue_filter() {
	[[ -z $(queue_filter) ]]
}

queue_filter_is_not() {
	has_queue_filter && [[ $(queue_filter) != "$1" ]]
}

# vmtest
test_every_cpu_that_receives_reaches_the_port() {
	local cpu

	hardware_hosts
	expect "$(device_status a .xdp_mode)" = '"native"'
	for cpu in $(seq 0 $(($(nproc) - 1)) | head -n 4); do
		run_clients_with taskset -c "$cpu" xroce run --
		pair a b "$PROGRAMS/bytecheck" -n 20 -s 100000 --atomics
		pair a b "$PROGRAMS/bytecheck" -n 20 -s 100000 -g 2 --uc
	done
	run_servers_with xroce run --direct --
	pair a b "$PROGRAMS/bytecheck" -n 20 -s 100000
	expect_no_damage a b
}

test_senders_on_several_cpus_do_not_overflow_a_port() {
	(($(nproc) > 1)) || skip 'it takes two CPUs'
	hardware_hosts
	pair a b "$PROGRAMS/many_senders" 4 3
	expect_counter a rcvd_pkts -gt 1024
	expect_counter a port_drop_queue_full -eq 0
}

test_ports_with_several_rings_reach_each_other_and_their_groups() {
	hardware_hosts --quota channels=0
	pair a a "$PROGRAMS/bytecheck" -n 20 -s 100000
	expect_counter a guard_looped -gt 0
	check_group 1 239.1.2.3
}

test_qps_spread_over_queues_that_are_added_later() {
	local before

	two_hosts
	need_skbedit
	on a ethtool -L "$NIC" tx 2
	disguised hardware start_xroce
	before=$(queue_filter)
	on a ethtool -L "$NIC" tx 4
	wait_until queue_filter_is_not "$before"
	on a tc qdisc add dev "$NIC" root mq
	# Without the filter, every packet would take this queue.
	on a sh -c "echo 1 >/sys/class/net/$NIC/queues/tx-0/xps_cpus"
	run_clients_with taskset -c 0 xroce run --
	pair b a ib_write_bw -F -N -x 1 -s 64 -q 64 -n 20 -u 20
	expect "$(packets_by_queue a | awk '$1 >= 20' | wc -l)" -eq 4
	on a ethtool -L "$NIC" tx 1
	wait_until has_no_queue_filter
}

test_the_queue_filter_outlives_the_daemon_and_goes_with_the_device() {
	local before

	two_hosts
	need_skbedit
	before=$(host_state a)
	disguised hardware on a xroce up "$NIC"
	signal_daemon a KILL
	has_queue_filter
	disguised hardware on a xroce up "$NIC"
	expect "$(queue_filter | grep -c xroce_flow)" -eq 1
	signal_daemon a KILL
	on a xroce down "$NIC"
	expect_host_state a "$before"
}

test_the_queue_filter_leaves_other_filters_and_traffic_classes_alone() {
	two_hosts
	need_skbedit
	disguised hardware on a xroce up "$NIC"
	on a tc filter add dev "$NIC" ingress priority 7 u32 match u32 0 0
	on a tc qdisc add dev "$NIC" root mqprio num_tc 2 map 0 0 0 1 queues 2@0 2@2 hw 0
	wait_until has_no_queue_filter
	on a tc qdisc delete dev "$NIC" root
	wait_until has_queue_filter
	on a xroce down "$NIC"
	has_no_queue_filter
	expect_match 'pref 7 u32' "$(on a tc filter show dev "$NIC" ingress)"
}

test_members_have_the_queue_filter_while_they_are_members() {
	two_hosts
	need_skbedit
	on a ip link add master0 up type bridge
	disguised hardware on a xroce up master0
	on a ip link set "$NIC" master master0
	wait_until has_queue_filter
	on a ip link set "$NIC" nomaster
	wait_until has_no_queue_filter
}

test_up_says_so_if_it_cannot_pick_the_queue() {
	local before

	two_hosts
	on a tc qdisc add dev "$NIC" ingress
	before=$(host_state a)
	expect_match "one of $NIC's transmit queues: another qdisc" "$(disguised hardware on a xroce up "$NIC" 2>&1)"
	expect -z "$(on a tc filter show dev "$NIC" ingress)"
	on a xroce down "$NIC"
	expect_host_state a "$before"
}
