# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce up --name.
# slow under emulation

test_programs_and_commands_know_the_device_by_its_name() {
	local before

	two_hosts
	before=$(host_state a)
	start_xroce --name ' rxe0 '
	pair a b ibv_rc_pingpong -d rxe0 -g 1 -e -n 20
	expect_match '^rxe0 on ' "$(on a xroce status rxe0)"
	! on_xdp || wait_until ports_are a 1
	on a xroce down RXE0
	on b xroce down "$NIC"
	expect_host_state a "$before"
	! on_xdp || expect "$(ls /run/xroce)" = lock
}

# one link: it uses no device
test_a_name_that_would_not_work_is_refused() {
	local name

	two_hosts
	for name in '' ../x a.b a:1 'a b' 0a -a é sixteen_letters_; do
		expect_failure 'takes up to 15 letters' on a xroce up --name="$name" "$NIC"
	done
	expect_failure "an interface's name" on a xroce up --name "$NIC" "$NIC"
	expect_failure "an interface's name" on a xroce up --name xroce0p0 "$NIC"
	has_no_daemon a
}

# one link: a user has one socket device
test_no_two_devices_share_a_name_or_their_ports_names() {
	local name

	two_hosts
	for name in second third fourth; do
		on a ip link add "$name" type veth
	done
	on a xroce up --name fifteen_letters "$NIC"
	expect_failure "on $NIC is named fifteen_letters already" on a xroce up --name FIFTEEN_letters second
	on a xroce up --name xroce2 second
	on a xroce up --name fifteen_letterz third
	expect_match '^xroce3 is ready' "$(on a xroce up fourth)"
	expect "$(on a ip -brief link | grep -o '^xroce[0-9]*p0' | xargs)" = 'xroce0p0 xroce2p0 xroce1p0 xroce3p0'
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_a_successor_keeps_the_name_and_the_processes() {
	xroce_hosts 1500 --name rxe0
	start_traffic a b
	signal_daemon a KILL
	expect_failure 'its device is named rxe0' on a xroce up --name rxe1 "$NIC"
	expect_match '^rxe0 is ready' "$(on a xroce up "$NIC")"
	wait_until status_is a '[.processes[].connected]' '[true]'
	expect_traffic a
	signal_daemon a KILL
	on a xroce down rxe0
	ports_are a 0
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_a_name_is_free_once_its_daemon_and_its_interface_have_gone() {
	two_hosts
	on a ip link add second type veth
	on a xroce up --name rxe0 second
	signal_daemon a KILL
	on a ip link delete second
	on a xroce up "$NIC"
	expect "$(cd /run/xroce/*/ && echo *)" = 'xroce0.sock xroce0.state'
}
