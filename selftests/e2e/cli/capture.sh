# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# xroce capture, judged by tshark and by what a switch on the path saw.

# record HOST [OPTION...]
record() {
	spawn record "$1" xroce capture -w "$WORK/xroce.pcap" "${@:2}"
	wait_for_output record '^Capturing'
}

end_record() {
	kill -TERM "${PID[record]}"
	finish record
	expect_match '^0 frames or trains missed' "$(output record)"
}

# dissect FILE FILTER [OPTION...]
dissect() {
	tshark -n -r "$1" --disable-protocol rpcordma -o ip.check_checksum:TRUE \
		-o udp.check_checksum:TRUE -Y "$2" "${@:3}" 2>"$WORK/tshark.log"
}

count() {
	dissect "$WORK/xroce.pcap" "$1" | wc -l
}

expect_well_formed() {
	expect "$(count '!infiniband || _ws.malformed || ip.checksum.status == 0')" -eq 0
	# A veth leaves the checksums of the GSO buffers that it brings unfinished.
	expect "$(count "eth.src == $(mac a) && udp.checksum.status == 0")" -eq 0
}

# A socket does not show who sent a frame, so there the source MAC is left out.
frame_hashes() {
	if ! on_xdp; then
		dissect "$1" 'udp.dstport == 4791' -F pcap -w - | editcap -F pcap -C 6:6 - - |
			dissect - frame -o frame.generate_md5_hash:TRUE -T fields -e frame.md5_hash | sort
		return
	fi
	dissect "$1" 'udp.dstport == 4791' -o frame.generate_md5_hash:TRUE -T fields -e frame.md5_hash | sort
}

expect_whole_ping_pong() {
	record a
	pair a b ibv_rc_pingpong -g 1 -n 100
	end_record
	expect_well_formed
	expect_counter a sent_pkts -eq "$(count "ip.src == $(ipv4 a)")"
	expect_counter b sent_pkts -eq "$(count "ip.src == $(ipv4 b)")"
}

test_a_ping_pong_has_every_packet_of_both_directions() {
	xroce_hosts
	expect_whole_ping_pong
	expect "$(dissect "$WORK/xroce.pcap" 'infiniband.bth.opcode <= 2' -T fields -e ip.src \
		-e infiniband.bth.psn | sort -u | wc -l)" -eq 800
	expect_match "^$(count frame) packets captured" "$(output record)"
	expect "$(dissect "$WORK/xroce.pcap" 'frame.number == 1' -T fields -e frame.time_epoch | cut -d. -f1)" \
		-ge $((EPOCHSECONDS - SECONDS - 1))
	expect "$(stat -c %a "$WORK/xroce.pcap")" = 600
}

# expect_frames_of_the_wire [UP_OPTION...]: over IPv4 and IPv6, with GSO buffers.
expect_frames_of_the_wire() {
	local gid

	bridged_hosts 1500 a b
	start_xroce "$@"
	start_capture a
	# The kernel then finishes checksums before the switch sees them, as a NIC would.
	on a ethtool -K "$NIC" tx off >/dev/null
	on switch ethtool -K to-a txvlan off
	record a
	for gid in 1 2; do
		pair a b ibv_rc_pingpong -g "$gid" -l 3 -s 20001 -n 20
	done
	end_record
	stop_capture
	expect_split_gso_buffers a 0
	expect_well_formed
	diff <(frame_hashes "$WORK/wire.pcap") <(frame_hashes "$WORK/xroce.pcap") >/dev/null ||
		fail "the capture's frames are not those of the wire"
	expect "$(count frame)" -ge 1600
}

# both links
test_split_gso_buffers_are_the_frames_of_the_wire_byte_for_byte() {
	expect_frames_of_the_wire
}

# one link: only XDP sets a tag
test_tagged_frames_are_those_of_the_wire_byte_for_byte() {
	expect_frames_of_the_wire --priority-tag
	expect "$(count '!(vlan.priority == 3)')" -eq 0
}

# both links
test_same_host_traffic_is_captured_once() {
	xroce_hosts
	record a
	pair a a ibv_rc_pingpong -g 1 -n 100
	end_record
	expect_well_formed
	expect_counter a sent_pkts -eq "$(count "eth.dst == $(mac a)")"
}

# one link: direct mode needs XDP
test_a_direct_process_is_captured_too() {
	xroce_hosts
	run_servers_with xroce run --direct --
	expect_whole_ping_pong
}

send_to_unknown_qp() {
	# shellcheck disable=SC2016
	on b bash -c 'printf "\x04\x40\xff\xff\x00\x77\x77\x77\0\0\0\0ICRC" >"/dev/udp/$0/4791"' "$(ipv4 a)"
}

# both links
test_dropped_frames_are_captured_and_a_count_ends_the_capture() {
	two_hosts
	on a xroce up "$NIC"
	record a -c 1
	send_to_unknown_qp
	finish record
	expect "$(count 'infiniband.bth.destqp == 0x777777')" -eq 1
	! on_xdp || expect_match '^1 of them dropped by xroce: xdp_drop_unknown_qp' "$(output record)"
}

test_a_pipe_gets_each_frame_at_once() {
	two_hosts
	on a xroce up "$NIC"
	spawn record a sh -c 'xroce capture -w - | tshark -l -n --disable-protocol rpcordma -r -'
	wait_for_output record '^Capturing'
	send_to_unknown_qp
	wait_for_output record 'RC Send Only'
	on a xroce down "$NIC"
	finish record
}

test_what_the_capture_missed_is_reported() {
	xroce_hosts 4296
	record a
	halt "${PID[record]}"
	pair a b ib_write_bw -F -s 65536 -n 2000
	kill -TERM "${PID[record]}"
	kill -CONT "${PID[record]}"
	finish record
	expect_match '^[1-9][0-9]* frames or trains missed' "$(output record)"
}

test_a_capture_that_cannot_start_loses_nothing() {
	xroce_hosts
	record a
	echo precious >"$WORK/old"
	expect_failure 'capture' on a xroce capture -w "$WORK/old"
	expect "$(<"$WORK/old")" = precious
	end_record
	expect_failure 'No space left' on a xroce capture -w /dev/full
	expect_failure 'No such file' on a xroce capture -w "$WORK/no/folder"
}
