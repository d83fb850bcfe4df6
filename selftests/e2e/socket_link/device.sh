# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What is particular to a device on UDP sockets. The other files' tests also run on one.
# timeout: 240
# slow under emulation
# one link: each test brings up its devices itself

# check
test_on_its_own_sockets() {
	add_host a
	share_build
	on a nobody "$PROGRAMS/socket_link"
}

test_up_says_which_link_it_chose_and_why() {
	needs_xdp
	two_hosts
	share_build
	expect_match 'UDP sockets, since XDP needs root, and serves only nobody' "$(on a nobody xroce up "$NIC")"
	expect_match "^xroce0 on $NIC: ACTIVE, MTU 1024, UDP sockets," "$(on a nobody xroce status)"
	expect_match "^xroce can run on $NIC, with UDP sockets" "$(on a nobody xroce doctor "$NIC" "$(ipv4 b)")"
	expect_failure 'can have only one' on a nobody xroce up lo
	on a nobody xroce down "$NIC"
	expect_match 'UDP sockets, since --sockets asks' "$(on a xroce up --sockets --name rxe0 "$NIC")"
	expect_match '^CapEff:\s0+$' "$(cat "/proc/$(daemon_pid a)/status")"
	on a xroce down rxe0
	expect_match 'UDP sockets, since lo is not Ethernet' "$(on a xroce up lo)"
	expect_match '^xroce1 is ready' "$(on a xroce up "$NIC")"
	expect_match 'xroce0.*xroce1' "$(verbs a ibv_devices | tr -d '\n')"
	on a xroce down lo
}

test_ipv6_works_while_another_program_leases_a_flow_label() {
	xroce_hosts 1500 --sockets
	spawn ping b ping -n -F 0x12345 "$(ipv6 a)"
	wait_for_output ping 'bytes from'
	rping_pair a b "$(ipv6 a)" -S 20000
	expect_counter b drop_send_failed -eq 0
}

test_under_sudo_it_serves_the_caller() {
	local sudo=(env SUDO_UID=1001 SUDO_GID=1001 xroce)

	add_host a
	share_build
	expect_match 'serves only' "$(on a "${sudo[@]}" up lo)"
	expect "$(ps -o ruid=,euid=,suid=,egid= "$(daemon_pid a)" | xargs)" = '1001 1001 1001 1001'
	expect "$(on a as-user 1001 xroce run -- ibv_devices 2>&1 | grep -c xroce)" -eq 1
	on a "${sudo[@]}" fault drop --first 1
	expect_match drop "$(on a as-user 1001 xroce fault list)"
	on a "${sudo[@]}" down lo
	has_no_daemon a
}

test_what_needs_xdp_is_refused_by_name() {
	local option

	two_hosts
	share_build
	for option in --priority-tag --roce-v1 --generic --native --zero-copy-queues=0; do
		expect_failure "${option%=*} needs XDP" on a nobody xroce up "$option" "$NIC"
	done
	on a xroce up --sockets "$NIC"
	expect_failure '--direct needs XDP' on a xroce run --direct true
	expect_failure 'direct mode needs XDP' verbs a env XROCE_DIRECT=1 XROCE_LOG=debug "$PROGRAMS/datagram"
	on a ip address flush dev "$NIC"
	expect_failure 'GID 0 of xroce0 is no address' verbs a env XROCE_LOG=debug \
		"$PROGRAMS/datagram" -g 0 fe80::ff:fe00:2 5
}

test_down_ends_a_stopped_daemon() {
	add_host a
	use_socket_link
	on a xroce up lo
	halt "$(daemon_pid a)"
	expect_failure 'daemon of xroce0 is stopped' verbs a true
	on a xroce down lo
	has_no_daemon a
}

test_down_ends_a_stopped_daemon_only_by_its_names() {
	local daemon name

	add_host a
	use_socket_link
	on a ip link add other type veth
	on a xroce up lo
	daemon=$(daemon_pid a)
	halt "$daemon"
	for name in other xroce1; do
		expect_failure 'daemon of xroce0 is stopped' on a xroce down "$name"
	done
	expect_match '^State:.T' "$(<"/proc/$daemon/status")"
	on a xroce down XROCE0
	has_no_daemon a
}

# tunnel HOST ADDRESS PEER: tun0, whose packets cross $NIC inside UDP.
tunnel() {
	spawn "tunnel-$1" "$1" socat "TUN:$2/24,tun-name=tun0,iff-up,iff-no-pi" "UDP-DATAGRAM:$(ipv4 "$3"):5000,bind=:5000"
	wait_while_running "tunnel-$1" sh -c "ip -n $(namespace "$1") address show tun0 2>/dev/null | grep -q $2"
	expect_match 'since tun0 is not Ethernet' "$(on "$1" xroce up tun0)"
}

test_a_tun_interface_carries_it() {
	two_hosts 4296
	tunnel a 203.0.113.1 b
	tunnel b 203.0.113.2 a
	pair a b "$PROGRAMS/bytecheck" -n 10 -s 100000 --atomics
	rping_pair a b 203.0.113.1
	on a xroce down tun0
	on b xroce down tun0
}

test_it_talks_to_a_device_on_xdp() {
	local mode

	needs_xdp
	for mode in --generic --native; do
		two_hosts 4296
		on a xroce up "$mode" "$NIC"
		on b xroce up --sockets "$NIC"
		pair a b "$PROGRAMS/bytecheck" -g 1 -n 20 -s 300000 --atomics
		pair b a "$PROGRAMS/bytecheck" -g 2 -n 20 -s 300000 --atomics
		pair b a "$PROGRAMS/bytecheck" -g 0 -n 10 --ud
		rping_pair a b "$(ipv4 a)"
		rping_pair b a "$(ipv6 b)"
		expect_no_damage a b
		expect_counter b rcvd_trains -gt 0
		tear_down
	done
}

test_an_adapters_frames_are_taken_and_damaged_ones_counted() {
	local family checksum id=0

	two_hosts 4296
	on a xroce up --sockets "$NIC"
	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	for family in ipv4 ipv6; do
		for checksum in '-c zero -d' '-c wrong' '-c zero' '-c correct'; do
			# shellcheck disable=SC2086
			on b "$PROGRAMS/forge" -i $((++id)) -s 1025 $checksum "$NIC" "$(mac b)" "$(mac a)" \
				"$("$family" b)" "$("$family" a)" "$QPN"
		done
	done
	wait_for_output listener '^id=8 '
	expect "$(output listener | grep -o '^id=[0-9]*' | xargs)" = 'id=3 id=4 id=7 id=8'
	expect_counter a drop_bad_icrc -eq 2
	expect_counter a socket_drop_no_buffer -eq 2
}

test_buffers_of_208_kib_carry_every_byte() {
	two_hosts 4296
	disguised buffers start_xroce --sockets
	expect_match 'rb425984' "$(on a ss -Hanum 'sport = 4791')"
	pair a b "$PROGRAMS/bytecheck" -n 20 -s 1000000
}

test_uc_carries_every_byte_into_a_buffer_of_208_kib() {
	two_hosts 4296
	disguised buffers on a xroce up --sockets "$NIC"
	on b xroce up --sockets "$NIC"
	pair a b "$PROGRAMS/bytecheck" -n 20 --uc
}

# Linux may free a program that is replaced while a packet is still in it.
test_the_steering_program_is_attached_once() {
	two_hosts
	use_socket_link
	spawn daemon a nobody strace -f -qq -e trace=setsockopt -o "$WORK/calls" xroced --sockets "$NIC"
	wait_while_running daemon status_is a '.processes | length' 0
	spawn threads a xroce run -- "$PROGRAMS/threads_lanes" 3
	wait_while_running threads status_is a '[.processes[].qps[].lane] | unique | length' 3
	stop threads
	pair a a ibv_rc_pingpong -g 1 -n 10
	on a xroce down "$NIC"
	finish daemon
	expect "$(grep -c REUSEPORT_CBPF "$WORK/calls")" -eq 1
}
