# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Stock librdmacm programs, and what they put on the wire.

# check
# vmtest
test_rping_passes_on_both_families_and_link_local() {
	xroce_hosts
	rping_pair a b "$(ipv4 a)"
	rping_pair a b "$(ipv6 a)" -S 60000
	rping_pair a b "fe80::ff:fe00:1%$NIC"
	rping_pair a b "$(ipv4 a)" -q
	expect_counter a cm_established -eq 4
	expect_no_damage a b
}

test_ucmatose_makes_100_connections() {
	xroce_hosts
	serve_cm server a ucmatose -c 100 -m
	spawn client b xroce run -- ucmatose -c 100 -m -s "$(ipv4 a)"
	finish client server
	expect_counter a cm_established -eq 100
}

# check
test_udaddy_and_the_synchronous_examples_pass() {
	xroce_hosts
	udaddy_pair a b
	serve_cm server a rdma_server
	verbs b rdma_client -s "$(ipv4 a)"
	finish server
	serve_cm server a rdma_xserver -c x
	verbs b rdma_xclient -c x -s "$(ipv4 a)"
	finish server
}

# vmtest
test_perftest_connects_through_the_cm() {
	local program

	xroce_hosts
	for program in ib_{send,write,read}_{lat,bw}; do
		disguised clock cm_pair a b "$program" -R -F -n 20
	done
	disguised clock cm_pair a b ib_write_bw -R -F -n 20 -q 4
	disguised clock cm_pair a b ib_send_lat -R -F -n 20 -c UD
	cm_pair a b ib_write_lat -i 1 -x 0 -R -n 5 -s 976
}

test_connections_cross_a_router() {
	routed_hosts
	start_xroce
	rping_pair a b "$(ipv4 a)"
	rping_pair a b "$(ipv6 a)"
	udaddy_pair a b
}

test_both_ends_may_be_on_one_host() {
	local address

	xroce_hosts
	for address in "$(ipv4 a)" "$(ipv6 a)" 127.0.0.1 ::1; do
		rping_pair a a "$address"
	done
	udaddy_pair a a
}

test_ends_with_different_mtus_agree() {
	two_hosts 4296
	on a ip link set "$NIC" mtu 1500
	on b ip link set "$NIC" mtu 2200
	start_xroce
	rping_pair a b "$(ipv4 a)" -S 20000
	rping_pair b a "$(ipv4 b)" -S 20000
	expect_counter a cm_sent_rejects -ge 1
}

test_the_log_says_why_a_connection_was_rejected() {
	local said='rdma_cm thread: a request from'

	two_hosts 4296
	on a ip link set "$NIC" mtu 1500
	start_xroce
	export XROCE_LOG=debug
	rping_pair a b "$(ipv4 a)"
	expect_match "$said $(ipv4 b) was rejected, with status 26: .* this end's 1024" "$(output server)"
	expect_failure 'status 8: nobody listens' verbs b rping -c -a "$(ipv4 a)" -C 1
}

# one link: only XDP sets a tag
test_type_of_service_sets_dscp_and_priority_both_ways() {
	local data='infiniband.bth.opcode == 10'

	bridged_hosts 1500 a b
	start_xroce --priority-tag
	start_capture a
	cm_pair a b ib_write_lat -R -F -n 5 -T 104
	stop_capture
	expect "$(decode "$data" ip.src ip.dsfield.dscp vlan.priority | sort -u | xargs)" = \
		"$(ipv4 a) 26 2 $(ipv4 b) 26 2"
}

test_tshark_reads_the_messages() {
	bridged_hosts 1500 a b
	start_xroce
	start_capture a
	rping_pair a b "$(ipv4 a)"
	stop_capture
	expect "$(decode _ws.malformed frame.number)" = ''
	expect "$(decode infiniband.cm.req infiniband.cm.req.{serviceid.dport,ip_cm.sip4} | sort -u)" = \
		"0x1c06 $(ipv4 b)"
	expect_match '0x0010 .*0x0013 0x0014 0x0015' \
		"$(decode infiniband.mad infiniband.mad.attributeid | sort -u | xargs)"
}

# one link: RoCE v1 needs XDP
test_a_roce_v1_request_is_answered_and_served_in_v1() {
	local gid

	bridged_hosts 1500 a b
	start_xroce --roce-v1
	gid=$(device_status b ".gids[] | select(.type == \"RoCE v1\" and .address == \"$(ipv4 b)\").index")
	start_capture a
	serve_cm server a rdma_server
	verbs b "$PROGRAMS/cm_v1_client" "$(ipv4 a)" "$gid"
	finish server
	stop_capture
	expect "$(decode 'udp.port == 4791' frame.number)" = ''
	expect_match '0x0010 .*0x0013 0x0014 0x0015' \
		"$(decode infiniband.mad infiniband.mad.attributeid | sort -u | xargs)"
	expect "$(decode 'infiniband.bth.opcode == 4' eth.src | sort -u | xargs)" = "$(mac a) $(mac b)"
	"$PROGRAMS/wirecheck" "$WORK/wire.pcap"
}

# check
test_two_mckey_receivers_on_one_host_both_finish() {
	local name

	xroce_hosts
	for name in first second; do
		spawn "$name" a xroce run -- stdbuf -oL mckey -m 239.1.2.3 -b "$(ipv4 a)"
		wait_for_output "$name" 'joined dgid'
	done
	verbs b mckey -s -m 239.1.2.3 -b "$(ipv4 b)"
	finish first second
}

# hear_every_sender GROUP ipv4|ipv6: each has a UDP port of its own, so no lucky hash lets all through.
hear_every_sender() {
	local name senders=(sender{1..8})

	spawn member a xroce run -- stdbuf -oL mckey -C ${#senders[@]} -m "$1" -b "$("$2" a)"
	wait_for_output member 'joined dgid'
	for name in "${senders[@]}"; do
		spawn "$name" b xroce run -- mckey -s -C 1 -m "$1" -b "$("$2" b)"
	done
	finish "${senders[@]}" member
}

test_a_lone_mckey_receiver_hears_every_sender() {
	xroce_hosts
	hear_every_sender 239.1.2.3 ipv4
	hear_every_sender ff0e::123 ipv6
}

test_ucx_connects_by_address() {
	local demo=(env UCX_TLS=rc_v UCX_SOCKADDR_TLS_PRIORITY=rdmacm io_demo -q -d 1024:65536)

	xroce_hosts
	serve_cm server a "${demo[@]}"
	verbs b "${demo[@]}" -i 100 -o write "$(ipv4 a)"
	expect_counter a cm_established -eq 1
	expect_counter a rcvd_bytes -ge $((100 * 1024))
}
