# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Under libxdp's dispatcher, alone and beside another program.
# one link: it is about XDP

FILTER=$BUILD/selftests/no_ping.bpf.o

# libxdp uses its dispatcher only where it can pin, and `ip netns exec` hides /sys/fs/bpf.
dispatcher_hosts() {
	export LIBXDP_BPFFS=/run/bpf
	mkdir "$LIBXDP_BPFFS"
	mount -t bpf bpf "$LIBXDP_BPFFS"
	bridged_hosts "${1:-1500}" a b
	on a ip link add trial type veth
	on a xdp-loader load trial "$FILTER"
	[[ $(programs_on trial) == xdp_dispatcher* ]] || kernel_lacks "what libxdp's dispatcher needs"
	on a xdp-loader unload --all trial
	on a ip link delete trial
}

# programs_on INTERFACE: their names, sorted.
programs_on() {
	on a xdp-loader status "$1" | grep -owE 'xdp_dispatcher|no_ping|xroce_receive' | sort -r | xargs
}

expect_roce() {
	pair a b ibv_rc_pingpong -g 1 -e -c -n 20 "$@"
}

expect_filter() {
	expect_failure '100% packet loss' on b ping -c 1 -W 1 "$(ipv4 a)"
}

test_alone_it_survives_a_crash_and_leaves_no_pins() {
	local before

	dispatcher_hosts 4296
	before=$(host_state a)
	start_xroce
	expect "$(programs_on "$NIC")" = 'xroce_receive xdp_dispatcher'
	expect_roce -m 4096
	signal_daemon a KILL
	on a xroce up "$NIC"
	expect_roce -m 4096
	signal_daemon a KILL
	on a xroce down "$NIC"
	on b xroce down "$NIC"
	expect_host_state a "$before"
	expect -z "$(find "$LIBXDP_BPFFS/xdp" -mindepth 1)"
}

test_no_pins_outlive_the_interface_and_those_of_the_same_ifindex_elsewhere_stay() {
	dispatcher_hosts
	start_xroce "$NO_MEMORY_LINK"
	expect "$(on a cat "/sys/class/net/$NIC/ifindex")" = "$(on b cat "/sys/class/net/$NIC/ifindex")"
	on a ip link delete "$NIC"
	wait_until has_no_daemon a
	expect "$(find "$LIBXDP_BPFFS/xdp" -mindepth 1 -type d | wc -l)" -eq 1
	pair b b ibv_rc_pingpong -g 1 -e -n 5
	expect_match xroce_receive "$(on b xdp-loader status "$NIC")"
	signal_daemon b KILL
	on b ip link delete "$NIC"
	on b xroce down "$NIC"
	expect -z "$(find "$LIBXDP_BPFFS/xdp" -mindepth 1)"
}

# vmtest
test_it_joins_another_program_and_leaves_it_running() {
	dispatcher_hosts
	on a xdp-loader load "$NIC" "$FILTER"
	on a xroce doctor "$NIC"
	start_xroce
	expect "$(programs_on "$NIC")" = 'xroce_receive xdp_dispatcher no_ping'
	expect_roce
	expect_filter
	on a xroce down "$NIC"
	expect "$(programs_on "$NIC")" = 'xdp_dispatcher no_ping'
	expect_filter
}

test_another_program_comes_and_goes_under_traffic() {
	dispatcher_hosts
	start_xroce
	start_traffic a b
	on a xdp-loader load --mode skb "$NIC" "$FILTER"
	expect_filter
	expect_traffic a
	on a xdp-loader unload --id "$(on a xdp-loader status "$NIC" | awk '$3 == "no_ping" { print $4 }')" "$NIC"
	on b ping -c 1 "$(ipv4 a)"
	expect_traffic a
	on a xroce down "$NIC"
	expect -z "$(programs_on "$NIC")"
}

test_it_joins_a_dispatcher_in_generic_mode() {
	dispatcher_hosts
	on a xdp-loader load --mode skb "$NIC" "$FILTER"
	start_xroce
	split_gso_buffers
	expect "$(device_status a .xdp_mode)" = '"generic"'
	expect_roce
	expect_filter
	on a xroce down "$NIC"
	expect "$(programs_on "$NIC")" = 'xdp_dispatcher no_ping'
}
