# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What xroce puts on the wire and what it takes from it, judged by code that shares nothing with it.

captured_hosts() {
	bridged_hosts "$1" a b
	start_xroce "${@:2}"
	start_capture a
}

count_frames() {
	decode "$1" frame.number | wc -l
}

test_tshark_decodes_every_opcode() {
	local opcodes opcode

	captured_hosts 1500
	pair a b "$PROGRAMS/bytecheck" -g 1 -n 10 -s 5000 --atomics --windows
	pair a b "$PROGRAMS/bytecheck" -g 2 -n 10 -s 5000 --uc
	pair a b "$PROGRAMS/bytecheck" -g 0 -n 10 --ud
	stop_capture
	"$PROGRAMS/wirecheck" "$WORK/wire.pcap"
	opcodes=$(decode infiniband infiniband.bth.opcode | sort -nu)
	for opcode in {0..20} 22 23 {32..43} 100 101; do
		expect_match "^$opcode$" "$opcodes"
	done
	expect "$(count_frames 'udp.port == 4791 && !infiniband.bth')" -eq 0
	expect "$(count_frames 'infiniband && !(infiniband.bth.m == 1 &&
		(ip.dsfield.ecn == 2 || ipv6.tclass.ecn == 2))')" -eq 0
}

# tshark takes random payloads for other protocols, so this test sends the ping-pongs' plain ones.
test_tshark_finds_nothing_malformed() {
	local size

	captured_hosts 4296
	for size in 1 1025 10000; do
		pair a b ibv_rc_pingpong -g 1 -m 4096 -s "$size" -n 10
		pair a b ibv_rc_pingpong -g 2 -m 1024 -s "$size" -n 10
	done
	pair a b ibv_ud_pingpong -g 1 -n 10
	stop_capture
	expect "$(count_frames infiniband.bth)" -gt 400
	expect "$(count_frames _ws.malformed)" -eq 0
}

# both links
test_retransmitted_packets_have_right_icrcs() {
	captured_hosts 1500
	drop_frames 3
	pair a b "$PROGRAMS/bytecheck" -n 20 -s 100000 --atomics --atomic-write --xrc
	stop_capture
	expect_counter b retransmitted_pkts -gt 0
	"$PROGRAMS/wirecheck" "$WORK/wire.pcap"
}

# check_gso_buffers TAGS [OPTION]: TAGS is a regular expression for the number of tagged frames.
check_gso_buffers() {
	local gid buffers=0

	bridged_hosts 4296 a b
	start_xroce "${@:2}"
	for gid in 1 2; do
		start_capture a
		pair a b "$PROGRAMS/bytecheck" -g "$gid" -l 3 -n 20 -s 300000
		stop_capture
		expect_split_gso_buffers b "$buffers"
		buffers=$(counter b sent_trains)
		expect_match "^[1-9][0-9]* right, $1 tagged, [1-9][0-9]* with a UDP checksum" \
			"$("$PROGRAMS/wirecheck" "$WORK/wire.pcap")"
	done
	# The responder's are READ responses.
	expect_split_gso_buffers a 0
	expect_no_damage a b
}

# both links
test_untagged_gso_buffers_become_right_frames() {
	check_gso_buffers 0
}

# one link: only XDP sets a tag
test_tagged_gso_buffers_become_right_frames() {
	check_gso_buffers '[1-9][0-9]*' --priority-tag
	expect "$(count_frames 'infiniband && !(vlan.id == 0 && vlan.priority == 3)')" -eq 0
}

# one link: only XDP sets a tag
test_gso_buffers_carry_every_priority() {
	local sl buffers=0

	captured_hosts 1500 --priority-tag
	for sl in {0..7}; do
		pair a b "$PROGRAMS/bytecheck" -l "$sl" -n 2 -s 20000
		expect_counter b sent_trains -gt "$buffers"
		buffers=$(counter b sent_trains)
	done
	stop_capture
	expect "$(decode infiniband vlan.priority | uniq | paste -sd '')" = 01234567
}

# one link: a socket's UDP checksum is the kernel's
test_without_gso_the_udp_checksum_is_zero_unless_asked_for() {
	local gid

	captured_hosts 1500 --no-trains
	for gid in 1 2; do
		pair a b "$PROGRAMS/bytecheck" -g "$gid" -n 10 -s 100000
	done
	stop_capture
	expect_counter b sent_trains -eq 0
	expect_match ' 0 with a UDP checksum' "$("$PROGRAMS/wirecheck" "$WORK/wire.pcap")"

	start_capture a
	for gid in 1 2; do
		pair a b "$PROGRAMS/bytecheck" -g "$gid" -n 10 --ud --checksum
	done
	stop_capture
	expect_match '^([1-9][0-9]*) right, 0 tagged, \1 with' "$("$PROGRAMS/wirecheck" "$WORK/wire.pcap")"
}

# one link: a socket device serves one user
test_unprivileged_users_move_every_byte_without_gso() {
	xroce_hosts 4296 --no-trains
	share_build
	run_servers_with as-user 20001 xroce run --
	run_clients_with as-user 20002 xroce run --
	pair a b "$PROGRAMS/bytecheck" --atomics
	expect_counter a sent_trains -eq 0
	expect_counter b sent_trains -eq 0
}

# both links
test_traffic_class_becomes_dscp() {
	captured_hosts 1500
	pair a b "$PROGRAMS/bytecheck" -g 1 -t 104 -n 0 -s 5000
	pair a b "$PROGRAMS/bytecheck" -g 2 -t 104 -n 0 -s 5000
	stop_capture
	expect "$(decode 'infiniband && ip' ip.dsfield.dscp | sort -u)" = 26
	expect "$(decode 'infiniband && ipv6' ipv6.tclass.dscp | sort -u)" = 26
}

# one link: only XDP sets a tag
test_perftests_service_level_becomes_the_priority() {
	captured_hosts 1500 --priority-tag
	pair a b ib_write_bw -F -x 1 -S 2 -n 5
	stop_capture
	expect "$(decode infiniband vlan.priority | sort -u)" = 2
}

# rewrite_on_router RULE...: nftables statements for RoCE packets.
rewrite_on_router() {
	split_gso_buffers
	on router nft -f - <<-EOF
		table inet rewrite {
			chain forward {
				type filter hook forward priority 0
				$(printf 'udp dport 4791 %s\n' "$@")
			}
		}
	EOF
}

# both links
test_a_router_may_change_ttl_dscp_ecn_and_flow_label() {
	routed_hosts
	start_xroce
	rewrite_on_router 'ip ttl set 7' 'ip6 hoplimit set 7' 'ip dscp set af31' 'ip6 dscp set af31' \
		'ip6 flowlabel set 12345' 'numgen inc mod 50 == 0 ip ecn set ce' \
		'numgen inc mod 50 == 0 ip6 ecn set ce'
	pair a b "$PROGRAMS/bytecheck" -g 1 -n 20 -s 100000
	pair a b "$PROGRAMS/bytecheck" -g 2 -n 20 -s 100000
	expect_counter a np_ecn_marked_roce_packets -gt 0
	expect_counter a np_cnp_sent -gt 0
	expect_counter b rp_cnp_handled -gt 0
	expect_no_damage a b
}

# one link: a socket works out the IPv4 ID
test_a_changed_ipv4_id_fails_the_icrc() {
	routed_hosts
	start_xroce
	rewrite_on_router 'ip id set 0xbeef'
	start_pair a b ibv_rc_pingpong -g 1 -n 1
	wait_for_output client 'retry counter exceeded'
	expect_counter a drop_bad_icrc -gt 0
	expect_counter a rcvd_pkts -eq 0
}

# An empty SEND over IPv4 is a frame of 58 bytes.
test_ethernet_padding_is_not_payload() {
	relayed_hosts 0 0
	start_xroce
	pair a b "$PROGRAMS/bytecheck" -n 0 -s 8
	expect_match 'padded' "$(output relay)"
	expect_no_damage a b
}
