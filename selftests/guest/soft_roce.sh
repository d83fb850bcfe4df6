# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce against Linux's Soft-RoCE, each as the client and as the server.
# timeout: 200

# shellcheck source=selftests/lib/stopping.sh
source "$ROOT/selftests/lib/stopping.sh"

# Soft-RoCE drops a packet with a wrong ICRC without counting it, so only the sums can tell.
expect_nothing_lost() {
	TIME_LIMIT=3 wait_until soft_roce_got_every_packet
	expect "$(soft_roce_counter out_of_seq_request)" -eq 0
	expect_no_damage a
}

soft_roce_got_every_packet() {
	local sent received
	sent=$(($(counter a sent_pkts) + $(counter a cm_sent_msgs) + $(counter a sent_path_tests)))
	received=$(soft_roce_counter rcvd_pkts)

	echo "xroce sent $sent packets, and Soft-RoCE received $received" | tee "$WORK/packets.log"
	((sent > 0 && received == sent))
}

check_bytes() {
	each_way pair "$PROGRAMS/bytecheck" -s 200000 -n 30 "$@"
}

bytes_on_both_families() {
	check_bytes -g 1 -S 1 --atomics
	expect_match "right at MTU $1" "$(output client)"
	check_bytes -g 2 -S 2 --atomics
	check_bytes --uc
	check_bytes --ud
	expect_counter a sent_trains -gt 100
	expect_nothing_lost
}

test_every_byte_is_right_at_mtu_1024() {
	soft_roce_hosts 1500
	bytes_on_both_families 1024
}

# vmtest
test_every_byte_is_right_on_the_socket_link() {
	soft_roce_hosts 4296 --sockets
	check_bytes -g 1 -S 1 --atomics
	check_bytes -g 2 -S 2
	check_bytes --uc
	check_bytes --ud
	expect_nothing_lost
	expect_match 'UDP port 4791 is taken by Soft-RoCE' "$(on guest xroce run true 2>&1)"
}

# vmtest
test_every_byte_is_right_at_mtu_4096() {
	soft_roce_hosts 4296
	bytes_on_both_families 4096
}

test_every_byte_is_right_without_gso() {
	soft_roce_hosts 4296 --no-trains
	check_bytes -g 1 --atomics
	check_bytes -g 2
	check_bytes --uc
	check_bytes --ud
	expect_counter a sent_trains -eq 0
	expect_nothing_lost
}

test_windows_shared_queues_and_atomic_writes_move_every_byte() {
	soft_roce_hosts 1500
	check_bytes --windows --srq --no-invalidate-flag
	# One way only: Soft-RoCE's ibv_wr_* calls fail this program even against Soft-RoCE.
	pair guest a "$PROGRAMS/bytecheck" -s 200000 -n 30 --atomics --atomic-write
	expect_nothing_lost
}

test_late_receives_move_every_byte() {
	soft_roce_hosts 1500
	check_bytes --rnr --no-fences
	expect_counter a send_rnr_err -gt 0
	expect_counter a rcvd_rnr_err -gt 0
	expect "$(soft_roce_counter send_rnr_err)" -gt 0
	expect "$(soft_roce_counter rcvd_rnr_err)" -gt 0
	TIME_LIMIT=3 wait_until soft_roce_got_every_packet
}

test_requests_wait_for_a_stopped_process() {
	local PAUSE=5

	[[ -z ${XROCE_SLOW_TESTS:-} ]] || PAUSE=60
	soft_roce_hosts 1500
	run_clients_with env
	outlast_stop guest -t 16 before
	expect "$(soft_roce_counter rcvd_rnr_err)" -gt 0
	outlast_stop guest -t 16 midway
	PAUSE=5 outlast_stop guest -t 16 -r 0 before
	PAUSE=5 outlast_stop guest -t 16 -r 0 midway
}

test_every_byte_is_right_at_1_percent_loss() {
	soft_roce_hosts 1500
	drop_frames 1
	check_bytes --atomics --no-fences -n 100
	expect "$(dropped_frames)" -gt 100
	expect_counter a out_of_seq_request -gt 0
	expect "$(soft_roce_counter out_of_seq_request)" -gt 0
	expect_no_damage a
}

test_rc_uc_and_ud_ping_pong_pass() {
	local gid

	soft_roce_hosts 4296
	for gid in 0 1 2; do
		each_way pair ibv_rc_pingpong -g "$gid" -m 4096 -s 10000 -c -n 50
		each_way pair ibv_uc_pingpong -g "$gid" -m 1024 -s 10000 -c -n 50
		each_way pair ibv_ud_pingpong -g "$gid" -s 4096 -c -n 50
	done
	expect_nothing_lost
}

# perftest_programs pair|cm_pair OPTION...
perftest_programs() {
	local program

	for program in ib_{send,write,read,atomic}_{lat,bw}; do
		each_way "$1" "$program" -F -n 50 "${@:2}"
	done
	each_way "$1" ib_atomic_bw -F -n 50 -A CMP_AND_SWAP "${@:2}"
	expect_nothing_lost
}

test_perftest_passes() {
	soft_roce_hosts 4296
	perftest_programs pair -x 1
}

test_perftest_passes_through_the_cm() {
	soft_roce_hosts 4296
	# perftest connects before its emulated server listens, and crashes when it is rejected. With
	# the rejection lost, the request is sent again.
	on a xroce fault drop --opcode cm_rej --direction rx >/dev/null
	perftest_programs cm_pair -R
}

# rping_over SERVER_HOST CLIENT_HOST ipv4|ipv6
rping_over() {
	rping_pair "$1" "$2" "$("$3" "$1")" -S 20000
}

# vmtest
test_rping_and_udaddy_pass() {
	soft_roce_hosts 1500
	each_way rping_over ipv4
	each_way rping_over ipv6
	each_way udaddy_pair
	expect_nothing_lost
}

# ucmatose_pair SERVER_HOST CLIENT_HOST
ucmatose_pair() {
	serve_cm server "$1" ucmatose -c 20
	on "$2" "${CLIENT_RUN[@]}" ucmatose -c 20 -s "$(ipv4 "$1")"
	finish server
}

test_twenty_connections_are_made_at_once() {
	soft_roce_hosts 1500
	each_way ucmatose_pair
	expect_counter a cm_established -eq 40
	expect_nothing_lost
}

# rejections SERVER_HOST CLIENT_HOST
rejections() {
	local client=(on "$2" "${CLIENT_RUN[@]}" "$PROGRAMS/cm_reject" connect "$(ipv4 "$1")" hello)

	expect "$("${client[@]}")" = 'rejected with status 8: '
	serve_cm server "$1" "$PROGRAMS/cm_reject" listen 0.0.0.0 goodbye
	expect "$("${client[@]}")" = 'rejected with status 28: goodbye'
	finish server
	expect "$(output server)" = 'asked: hello'
}

test_rejections_carry_their_reason_and_data() {
	soft_roce_hosts 1500
	each_way rejections
	expect_nothing_lost
}

# multicast MEMBER_HOST SENDER_HOST: one must arrive. mckey destroys its QP with sends still queued.
multicast() {
	spawn member "$1" "${SERVER_RUN[@]}" stdbuf -oL mckey -C 1 -m 239.1.2.3 -b "$(ipv4 "$1")"
	wait_for_output member 'joined dgid'
	on "$2" "${CLIENT_RUN[@]}" mckey -s -C 100 -m 239.1.2.3 -b "$(ipv4 "$2")"
	finish member
}

test_multicast_arrives() {
	soft_roce_hosts 1500
	each_way multicast
	expect_counter a rcvd_msgs -ge 1
}

test_the_socket_link_connects_and_multicasts() {
	soft_roce_hosts 1500 --sockets
	each_way rping_over ipv4
	each_way rping_over ipv6
	each_way udaddy_pair
	expect_nothing_lost
	each_way multicast
}

# rping_on_vlan SERVER_HOST CLIENT_HOST
rping_on_vlan() {
	rping_pair "$1" "$2" "198.51.100.$(host_number "$1")" -S 20000
}

test_a_vlan_carries_both_and_our_sl_is_its_pcp() {
	guest_hosts 1500
	start_xroce_for_vlans
	start_soft_roce
	add_vlan a guest
	# The neighbours are fixed, since a simulated VLAN device does not answer for its addresses.
	on guest bash -ec "
		ip link add link $NIC name $VLAN up type vlan id 100
		ip address add 198.51.100.7/24 dev $VLAN
		ip address add 2001:db8:1::7/64 dev $VLAN
		ip neighbour add 198.51.100.1 lladdr $(mac a) dev $VLAN
		ip neighbour add 2001:db8:1::1 lladdr $(mac a) dev $VLAN"
	wait_until soft_roce_gid_is 5 2001:0db8:0001:0000:0000:0000:0000:0007
	start_capture a
	check_bytes -g 4 -l 2
	check_bytes -g 5 -l 2 --ud
	stop_capture
	expect "$(tags_of "infiniband && eth.src == $(mac a)")" = '100 2'
	expect "$(tags_of "infiniband && eth.src == $(mac guest)")" = '100 0'
	each_way rping_on_vlan
	expect_nothing_lost
}

test_priority_tags_are_accepted() {
	soft_roce_hosts 1500 --priority-tag
	# This opens the adapter's filter for VLAN 0.
	on guest modprobe 8021q
	start_capture a
	check_bytes -l 5
	stop_capture
	expect "$(tags_of "infiniband && eth.src == $(mac a)")" = '0 5'
	expect_nothing_lost
}
