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

# busy_queues: how many of the guest's three transmit queues a stream of WRITEs takes, while XPS
# gives its CPU each in turn. To the NIC, that looks like a process that moves.
busy_queues() {
	local queue before

	before=$(packets_by_queue guest)
	for queue in 0 1 2; do
		on guest sh -ec "cd /sys/class/net/$NIC/queues; echo 0 | tee tx-*/xps_cpus; echo 1 >tx-$queue/xps_cpus" >/dev/null
		wait_until counter_is a rcvd_pkts -gt $(($(counter a rcvd_pkts) + 2000))
	done
	paste <(echo "$before") <(packets_by_queue guest) | awk '$2 - $1 > 1000 { busy++ } END { print busy }'
}

test_a_qp_keeps_to_one_transmit_queue_under_xps() {
	guest_hosts 1500
	start_xroce
	on guest ethtool -L "$NIC" combined 3
	on guest xroce up "$NIC"
	start_pair a guest ib_write_bw -F -N -x 1 -s 5000 -t 4 -u 20 -n 100000000
	wait_until counter_is a rcvd_pkts -gt 0
	expect "$(busy_queues)" -eq 1
	on guest tc filter delete dev "$NIC" egress
	expect "$(busy_queues)" -eq 3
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
