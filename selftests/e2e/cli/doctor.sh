# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce doctor, and the faults that a new user meets first.

# one link: with no device up, it checks for XDP
test_a_sound_interface_and_path_pass() {
	local peer

	two_hosts 4296
	for peer in "$(ipv4 b)" "$(ipv6 b)" fe80::ff:fe00:2; do
		on a xroce doctor "$NIC" "$peer" >"$WORK/doctor.log"
		expect_match '^ok +path MTU +.*4096' "$(output doctor)"
	done
	expect_match '^ok +driver +.*virtual link' "$(output doctor)"
	expect_match '^ok +driver +.*native' "$(disguised hardware on a xroce doctor "$NIC")"
	expect "$(wc -L <"$WORK/doctor.log")" -le 80
	expect "$(on a ip -oneline link | wc -l)" -eq 2
}

# one link: a socket device serves one user
test_any_user_can_run_it_and_is_told_what_was_left_out() {
	xroce_hosts
	share_build
	on a as-user 1000 xroce doctor "$NIC" "$(ipv4 b)" >"$WORK/doctor.log"
	expect_match 'sudo xroce doctor' "$(output doctor)"
	expect_match '^xroce can run .* without root' "$(output doctor)"
	expect_match '^ok +path MTU' "$(output doctor)"
}

# one link: with no device up, it checks for XDP
test_a_missing_daemon_is_explained() {
	two_hosts
	expect_match "sudo xroce up $NIC" "$(on a xroce doctor "$NIC")"
}

test_a_wrong_gid_index_is_explained() {
	xroce_hosts
	expect_match '^ok +GIDs +0 is fe80::ff:fe00:1, 1 is 192.0.2.1' "$(on a xroce doctor "$NIC")"
	expect_match 'GID index 1 .*192.0.2.2' "$(on a xroce doctor "$NIC" "$(ipv4 b)")"
	expect_match 'GID index 2 .*2001:db8::2' "$(on a xroce doctor "$NIC" "$(ipv6 b)")"
	spawn server a env XROCE_LOG=debug xroce run -- ibv_rc_pingpong -g 7
	wait_for_listener server
	expect_failure 'GID ::$' verbs b ibv_rc_pingpong -g 7 "$(ipv4 a)"
	wait_for_output server '^xroce.*GID index'
}

# one link: with no device up, it checks for XDP
test_an_mtu_mismatch_with_the_peer_is_found() {
	two_hosts 4296
	on b ip link set "$NIC" mtu 1500
	expect_failure '^FAIL +path MTU +.*4096.* 1024' on a xroce doctor "$NIC" "$(ipv4 b)"
}

# one link: with no device up, it checks for XDP
test_a_narrow_router_is_found() {
	routed_hosts 4296
	on router ip link set to-b mtu 2200
	expect_failure '^FAIL +path MTU +.*4096.* 2048' on a xroce doctor "$NIC" "$(ipv4 b)"
	expect_failure '^FAIL +path MTU +.*4096.* 2048' on a xroce doctor "$NIC" "$(ipv6 b)"
	on router ip link set to-b mtu 300
	expect_failure '^FAIL +path MTU +.*not even 256' on a xroce doctor "$NIC" "$(ipv4 b)"
}

# one link: it is about XDP
test_a_foreign_xdp_program_is_explained() {
	two_hosts
	on a ip link set "$NIC" xdp obj "$BUILD/selftests/no_ping.bpf.o" sec xdp
	expect_failure '^FAIL +XDP +.*"no_ping"' on a xroce doctor "$NIC"
	expect_failure "ip link set dev $NIC xdp off" on a xroce doctor "$NIC"
	share_build
	expect_failure '^FAIL +XDP +.*may keep xroce out' on a as-user 1000 xroce doctor "$NIC"
	on a ip link set "$NIC" xdp off
	on a ip link set "$NIC" xdp obj "$BUILD/xroce.bpf.o" sec xdp.frags
	on a xroce doctor "$NIC"
}

# one link: with no device up, it checks for XDP
test_an_unreachable_peer_is_explained() {
	two_hosts
	expect_failure '^FAIL +peer +.*192.0.2.9 ' on a xroce doctor "$NIC" 192.0.2.9
	expect_failure '^FAIL +route +.*no route' on a xroce doctor "$NIC" 203.0.113.1
	on a ip link add other up type veth peer name unused
	on a ip address add 203.0.113.2/24 dev other
	expect_failure '^FAIL +route +.*through other' on a xroce doctor "$NIC" 203.0.113.1
}

# one link: it is about XDP
test_unfit_interfaces_are_explained() {
	two_hosts
	expect_failure 'Did you mean "eth0"' on a xroce doctor eht0
	expect_match '^xroce can run on lo, with UDP sockets' "$(on a xroce doctor lo)"
	on a ip link add br0 up type bridge
	expect_match '^note +driver +.*generic' "$(disguised hardware on a xroce doctor br0 || true)"
	on a ip link set "$NIC" mtu 300
	expect_failure '^FAIL +MTU' on a xroce doctor "$NIC"
	on a ip link set "$NIC" down
	expect_failure "ip link set dev $NIC up" on a xroce doctor "$NIC"
}

# one link: it is about XDP
test_a_devices_own_interfaces_are_refused() {
	xroce_hosts
	expect_failure '^FAIL +interface +.*part of an xroce device' on a xroce doctor xroce0p0
	expect_failure 'part of an xroce device' on a xroce up xroce0p0
	on a ip link add xroce0peer up type veth peer name unused
	on a xroce up xroce0peer
}

# one link: it is about XDP
test_a_driver_without_multi_buffer_xdp_is_named() {
	add_host a
	on a ip tuntap add tap0 mode tap || skip 'this kernel has no tap devices'
	expect_failure '^note +driver +.*not for frames of several' disguised hardware on a xroce doctor tap0
}

# one link: it is about XDP
test_a_kernel_rdma_device_on_the_interface_is_named() {
	two_hosts
	# shellcheck disable=SC2016
	on a sh -c 'mount -t tmpfs none /sys/class && mkdir -p "$0" && echo "$1" >"$0/0" && xroce doctor "$1"' \
		/sys/class/infiniband/rxe0/ports/1/gid_attrs/ndevs "$NIC" >"$WORK/doctor.log"
	expect_match 'rdma link delete rxe0' "$(output doctor)"
}
