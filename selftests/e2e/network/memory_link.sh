# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Traffic within one device, which takes shared memory and must behave as on any other link.
# timeout: 300
# slow under emulation
# both links

# shellcheck source=selftests/lib/stopping.sh
source "$ROOT/selftests/lib/stopping.sh"

# A stream's first packets take the ordinary link, and so may any that meet a full ring.
expect_memory_link() {
	expect_counter a sent_by_memory -gt $(($(counter a sent_pkts) / 2))
	expect "$(nonzero_counters a 'malformed|icrc|forged|foreign')" = ''
}

check() {
	pair a a "$PROGRAMS/bytecheck" -n 30 -s 1500000 "$@"
}

check_alone() {
	verbs a "$PROGRAMS/bytecheck" --both -n 30 -s 1500000 "$@" "$(ipv4 a)"
}

# check_every_service FUNCTION
check_every_service() {
	xroce_hosts 4296
	"$1" --atomics --atomic-write --windows
	"$1" -g 2 -m 256 -s 300000 --checksum --rnr
	"$1" --xrc --atomics
	"$1" --uc -g 0
	"$1" --ud
	"$1" --ud -g 2 --srq --checksum
	expect_memory_link
}

# check
test_every_service_moves_every_byte_between_processes() {
	check_every_service check
}

# check
test_every_service_moves_every_byte_within_a_process() {
	check_every_service check_alone
	expect_counter a sent_by_memory -eq "$(counter a sent_pkts)"
}

# one link: RoCE v1 needs XDP
test_roce_v1_takes_it_too() {
	xroce_hosts 1500 --roce-v1
	check -g 3
	check -g 3 --ud
	expect_memory_link
}

test_a_datagrams_completion_and_grh_are_as_on_the_ordinary_link() {
	xroce_hosts
	expect_same_datagrams_on_both_links -s 33 "$(ipv4 a)"
	expect_same_datagrams_on_both_links -c -l 3 -g 2 "$(ipv6 a)"
}

test_different_devices_never_use_it() {
	xroce_hosts
	pair a b ibv_rc_pingpong -g 1 -e -n 200
	expect "$(nonzero_counters a 'memory|bells')$(nonzero_counters b 'memory|bells')" = ''
}

# with_faults_and_threads asan|tsan
with_faults_and_threads() {
	local action
	# A larger MTU brings five times the sizes, and each loss can cost half a second.
	local options=(-T 2 -n 0 -m 1024 -s 9000 --atomics)

	use_sanitizer "$1"
	xroce_hosts 4296
	for action in drop corrupt duplicate reorder; do
		on a xroce fault "$action" --probability 0.5% >/dev/null
	done
	run_servers_with "${SANITIZED[@]}"
	run_clients_with "${SANITIZED[@]}"
	TIME_LIMIT=140 pair a a "$PROGRAMS/bytecheck" "${options[@]}"
	TIME_LIMIT=140 on a "${SANITIZED[@]}" "$PROGRAMS/bytecheck" --both "${options[@]}" "$(ipv4 a)"
	expect_counter a sent_by_memory -gt $(($(counter a sent_pkts) / 2))
	expect_counter a drop_bad_icrc -gt 0
	expect_counter a duplicate_request -gt 0
}

test_threads_and_faults_are_clean_under_address_sanitizer() {
	with_faults_and_threads asan
}

test_threads_and_faults_are_clean_under_thread_sanitizer() {
	with_faults_and_threads tsan
}

expect_more_by_memory() {
	wait_while_running stream counter_is a sent_by_memory -gt $(($(counter a sent_by_memory) + 500))
}

# capture_in_mid_stream SERVICE SCENE: the capture has no gap, and the program checks the order.
capture_in_mid_stream() {
	local by_memory

	spawn stream a xroce run -- "$PROGRAMS/in_order" "$@"
	expect_more_by_memory
	spawn record a xroce capture -w "$WORK/xroce.pcap"
	wait_for_output record '^Capturing'
	by_memory=$(counter a sent_by_memory)
	wait_while_running stream counter_is a sent_pkts -gt $(($(counter a sent_pkts) + 500))
	# But for one that was being written.
	expect_counter a sent_by_memory -le $((by_memory + 1))
	stop record TERM
	expect_more_by_memory
	kill -TERM "${PID[stream]}"
	finish stream
	"$PROGRAMS/wirecheck" "$WORK/xroce.pcap"
	tshark -n -r "$WORK/xroce.pcap" -Y infiniband.immdt -T fields -e infiniband.bth.psn 2>/dev/null |
		awk 'NR > 1 && $1 != last + 1 { gaps++ } { last = $1 } END { exit gaps || NR < 500 }' ||
		fail 'the capture lacks packets'
}

test_a_capture_that_starts_in_mid_stream_sees_every_packet_and_keeps_the_order() {
	xroce_hosts
	capture_in_mid_stream ud stream
	capture_in_mid_stream uc stream
	capture_in_mid_stream uc alone
}

test_a_fault_rule_that_starts_in_mid_stream_meets_its_packets() {
	xroce_hosts
	start_traffic a a
	on a xroce fault corrupt --opcode send_first --direction tx --first 5
	expect_counter a drop_bad_icrc -eq 5
	expect_traffic a
}

# check
test_what_a_stopped_receivers_ring_cannot_hold_takes_the_ordinary_link() {
	xroce_hosts
	verbs a "$PROGRAMS/in_order" ud stopped
	verbs a "$PROGRAMS/in_order" uc stopped
	expect_memory_link
}

# check
test_what_a_process_sent_arrives_after_its_death() {
	xroce_hosts
	verbs a "$PROGRAMS/in_order" ud last_words
	expect_memory_link
}

ring_pairs_of() {
	grep -c xroce-channel "/proc/${PID[$1]}/maps" || true
}

# ring_pairs_are NAME COUNT
ring_pairs_are() {
	(($(ring_pairs_of "$1") == $2))
}

# start_bulk: a stream whose server polls, and has no wake-up to expect.
start_bulk() {
	start_pair a a ib_send_bw -F -x 1 -u 14 --run_infinitely
	wait_while_running client counter_is a sent_by_memory -gt $(($(counter a sent_by_memory) + 5000))
}

test_a_process_that_is_stopped_while_it_polls_keeps_its_connection() {
	xroce_hosts
	start_bulk
	halt "${PID[server]}"
	wait_while_running client counter_is a rcvd_stand_ins -gt 16
	kill -CONT "${PID[server]}"
	wait_while_running client counter_is a sent_by_memory -gt $(($(counter a sent_by_memory) + 5000))
	expect_counter a req_cqe_error -eq 0
}

test_a_dead_peer_is_noticed_and_its_ring_pair_goes() {
	xroce_hosts
	start_traffic a a
	wait_until ring_pairs_are client 1
	expect "$(find "/proc/${PID[client]}/fd" -lname '*xroce-channel*')" = ''
	halt "${PID[client]}"
	stop server
	kill -CONT "${PID[client]}"
	wait_until holds_or_has_exited client ring_pairs_are client 0
	stop client

	start_bulk
	stop server
	wait_until counter_is a retry_exceeded_err -gt 0
}

has_no_more_switches() {
	local before
	before=$(cat "/proc/${PID[$1]}"/task/*/status | grep ctxt_switches)

	sleep 0.5
	[[ $(cat "/proc/${PID[$1]}"/task/*/status | grep ctxt_switches) == "$before" ]] &&
		! grep -q '^State:.R' "/proc/${PID[$1]}"/task/*/status
}

test_a_waiting_process_uses_no_cpu() {
	xroce_hosts
	start_traffic a a
	wait_until ring_pairs_are server 1
	stop client
	wait_until has_no_more_switches server
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_ring_pairs_outlive_the_daemon_and_the_next_knows_them() {
	xroce_hosts
	start_traffic a a
	wait_until counter_is a sent_by_memory -gt 0
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_until status_is a '[.processes[].qps[]] | length' 2
	wait_until counter_is a sent_by_memory -gt $(($(counter a sent_by_memory) + 100))
	verbs a "$PROGRAMS/all_to_all" 3 100
	stop client
	wait_until holds_or_has_exited server ring_pairs_are server 0
}

# one link: only on XDP does a new daemon adopt a dead one's device
test_datagrams_outlive_the_daemon_without_a_loss() {
	xroce_hosts
	spawn stream a xroce run -- "$PROGRAMS/in_order" ud stream
	expect_more_by_memory
	signal_daemon a KILL
	on a xroce up "$NIC"
	wait_until status_is a '[.processes[].qps[]] | length' 2
	expect_more_by_memory
	kill -TERM "${PID[stream]}"
	finish stream
	expect_counter a drop_forged_source -eq 0
}

test_past_the_quota_traffic_takes_the_ordinary_link() {
	local before

	xroce_hosts 1500 --quota channels=1
	share_build
	run_servers_with as-user 65534 xroce run --
	run_clients_with as-user 65534 xroce run --
	start_traffic a a
	wait_until ring_pairs_are server 1
	PID["first_server"]=${PID[server]} PID["first_client"]=${PID[client]}
	halt "${PID[server]}" "${PID[client]}"

	before=$(counter a sent_by_memory)
	pair a a ibv_rc_pingpong -g 1 -e -n 300 -p 18516
	expect_counter a sent_by_memory -eq "$before"

	stop first_client
	start_pair a a ibv_rc_pingpong -g 1 -e -n 1000000000 -p 18516
	wait_until ring_pairs_are server 1
}

# one link: a socket device serves one user
test_different_users_never_use_it() {
	xroce_hosts
	share_build
	run_clients_with as-user 65534 xroce run --
	pair a a ibv_rc_pingpong -g 1 -e -n 500
	expect "$(nonzero_counters a 'memory|bells')" = ''
}

# check
test_ten_processes_all_talk_to_each_other() {
	xroce_hosts 4296
	verbs a "$PROGRAMS/all_to_all" 10 200
	expect_memory_link
}

# ring_pairs_hold_one_page_each NAME: those of its children, which must have some.
ring_pairs_hold_one_page_each() {
	local child

	for child in $(pgrep --parent "${PID[$1]}"); do
		cat "/proc/$child/smaps"
	done | awk -v page="$(getconf PAGESIZE)" '/xroce-channel/ { ours = 1; pairs++ }
		$1 == "Rss:" { more += ours && $2 * 1024 > page; ours = 0 } END { exit more || !pairs }'
}

test_ring_pair_memory_is_given_back_once_the_qps_are_gone() {
	xroce_hosts 4296
	spawn all a xroce run -- "$PROGRAMS/all_to_all" -p 6 200
	wait_for_output all parted
	expect_memory_link
	wait_while_running all ring_pairs_hold_one_page_each all
}
