# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce on a real driver: the guest's virtio-net, in the first network namespace.
# timeout: 200

# carries_every_byte MTU ACTIVE_MTU
carries_every_byte() {
	local before

	guest_hosts "$1"
	start_xroce
	before=$(host_state guest)
	expect_match '^ok +driver +.*native' "$(on guest xroce doctor "$NIC" "$(ipv4 a)")"
	on guest xroce up "$NIC"
	expect "$(device_status guest .xdp_mode)" = '"native"'
	pair a guest "$PROGRAMS/bytecheck" -s 200000 -n 30 --atomics
	pair guest a "$PROGRAMS/bytecheck" -s 200000 -n 30 --atomics -g 2
	expect_match "right at MTU $2" "$(output client)"
	rping_pair a guest "$(ipv4 a)"
	run_servers_with xroce run --direct --
	pair guest a "$PROGRAMS/bytecheck" -s 200000 -n 30
	expect_counter guest sent_trains -gt 0
	expect_no_damage a guest
	on guest xroce down "$NIC"
	expect_host_state guest "$before"
}

test_native_xdp_carries_every_byte() {
	carries_every_byte 1500 1024
}

test_native_xdp_carries_frames_of_several_buffers() {
	carries_every_byte 4296 4096
}

test_doctor_names_soft_roce_on_the_interface() {
	guest_hosts 1500
	start_soft_roce
	expect_match 'rdma link delete rxe0' "$(on guest xroce doctor "$NIC")"
	start_xroce
	on a xroce doctor "$NIC" "$GUEST_IPV4" >"$WORK/doctor.log"
	expect_match '^ok +RoCE .*is not xroce' "$(output doctor)"
	expect_match '^ok +trains .*48 at 256' "$(output doctor)"
}
