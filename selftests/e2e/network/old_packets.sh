# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What an ended connection has sent reaches no new one, and undoes nothing that came later.
# both links
# slow under emulation

# shellcheck source=selftests/lib/stopping.sh
source "$ROOT/selftests/lib/stopping.sh"

# A socket has 32,768 numbers, and its next process goes on with them.
test_a_qp_number_comes_back_late() {
	xroce_hosts
	for _ in 1 2 3 4; do
		verbs a "$PROGRAMS/qp_numbers" 36
	done | awk '$1 == "freed" { freed_at[$2] = made }
		$1 == "made" && $2 in freed_at && made - freed_at[$2] < 16000 { print $2; exit 1 }
		$1 == "made" { made++ }
		END { if (made != 4 * 36 * 256) exit 1 }'
}

# write_after_a_dead_writer THREADS FIRST_HOST SECOND_HOST: either writer is the dead one in turn.
write_after_a_dead_writer() {
	local dead alive host

	for dead in 1 2; do
		alive=$((3 - dead)) host=${*:dead + 1:1}
		start_shared_word "$@"
		stop_process target
		write_word "$dead"
		wait_until counter_is "$host" rcvd_stand_ins -gt $(($(counter "$host" rcvd_stand_ins) + 1))
		stop "writer$dead"
		write_word "$alive"
		kill -CONT "${PID[target]}"
		finish "writer$alive"
		kill -TERM "${PID[target]}"
		finish target
		expect_match "^word=$alive\$" "$(output target)"
	done
}

# check
test_a_stopped_process_takes_the_writes_of_its_neighbours_in_order() {
	xroce_hosts
	write_after_a_dead_writer 0 a a
	write_after_a_dead_writer 1 a a
}

# check
test_a_stopped_process_with_two_lanes_drops_a_dead_writers_request() {
	xroce_hosts
	write_after_a_dead_writer 2 a a
	write_after_a_dead_writer 2 b b
	expect_counter a drop_after_stop -ge 4
}

has_completed_both() {
	[[ $(output target | grep -c completed) == 2 ]]
}

# check
test_a_stopped_process_with_two_lanes_takes_the_acks_of_dead_peers() {
	local written

	xroce_hosts
	start_shared_word 2 b b
	stop_process writer1
	stop_process writer2
	written=$(counter b rx_write_requests)
	kill -USR2 "${PID[target]}"
	wait_for_output target posted
	wait_until counter_is a rcvd_stand_ins -ge 4
	stop_process target
	kill -CONT "${PID[writer1]}" "${PID[writer2]}"
	expect_counter b rx_write_requests -eq $((written + 2))
	wait_until counter_is a sent_stand_ins -gt $(($(counter a sent_stand_ins) + 4))
	stop writer1
	stop writer2
	kill -CONT "${PID[target]}"
	wait_while_running target has_completed_both
}

# check
test_a_stopped_process_takes_the_writes_of_two_hosts_in_order() {
	xroce_hosts
	write_after_a_dead_writer 0 a b
	write_after_a_dead_writer 1 b a
}

# As with a frozen cgroup.
test_a_stop_that_proc_does_not_show_counts_after_a_while() {
	local before

	xroce_hosts
	HEADLESS=1 start_shared_word 2 b b
	halt "${PID[target]}"
	before=$(counter b rcvd_stand_ins)
	write_word 1
	# Two for each look of the daemon.
	wait_until counter_is b rcvd_stand_ins -gt $((before + 150))
	kill -CONT "${PID[target]}"
	finish writer1
	expect_counter a drop_after_stop -gt 0
}
