# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The library's threads and descriptors stay out of the program's way.
# slow under emulation

# habit NAME: a process that stays ignores SIGTERM.
habit() {
	PEER=$(ipv4 b) on a timeout --signal=KILL $((20 * TIME_SCALE)) xroce run -- "$PROGRAMS/habits" "$1"
}

# Sets ON_ONE_CPU, which pins a command and kills it in time, and OTHER_CPU, which is empty if there is none.
# The parent keeps its priority: Linux can spin in wait() until the child's last thread has had the CPU.
prepare_for_real_time() {
	local cpus

	chrt --fifo 50 true || skip 'real-time priorities are not allowed here'
	mapfile -t cpus < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)), sep="\n")')
	OTHER_CPU=${cpus[1]:+${cpus[0]}}
	ON_ONE_CPU=(timeout --signal=KILL $((10 * TIME_SCALE)) taskset -c "${cpus[-1]}")
}

# alone: it takes a CPU from everything else
test_ib_write_lat_ends_at_a_real_time_priority() {
	prepare_for_real_time
	[[ $OTHER_CPU ]] || skip 'the peer needs a CPU of its own'
	xroce_hosts
	run_servers_with taskset -c "$OTHER_CPU" xroce run --
	run_clients_with "${ON_ONE_CPU[@]}" chrt --fifo 1 xroce run --
	pair a b ib_write_lat -F -x 1 -n 20
}

# alone: it takes a CPU from everything else
# one link: the program needs root
test_a_thread_may_raise_its_priority_later() {
	prepare_for_real_time
	xroce_hosts
	on a "${ON_ONE_CPU[@]}" chrt --other 0 xroce run -- "$PROGRAMS/habits" rise
}

# alone: it takes a CPU from everything else
# one link: it needs root to change its user
test_a_real_time_program_that_may_go_no_higher_is_served_from_another_cpu() {
	prepare_for_real_time
	[[ $OTHER_CPU ]] || skip 'there is only one CPU'
	xroce_hosts
	share_build
	on a "${ON_ONE_CPU[@]}" chrt --fifo 1 prlimit --rtprio=0 as-user 1000 xroce run -- "$PROGRAMS/habits" spin
}

test_the_process_ends_with_its_last_thread() {
	local output

	xroce_hosts
	habit exit-only-thread
	output=$(habit exit-threads)
	expect "$output" = $'the last thread ran to its end\nthe exit handler ran to its end'
}

test_new_files_on_the_numbers_of_closed_descriptors_are_left_alone() {
	xroce_hosts
	habit reuse-descriptors
}

test_the_device_can_be_opened_again_after_all_descriptors_were_closed() {
	xroce_hosts
	habit open-again
}

test_closed_standard_streams_stay_closed() {
	xroce_hosts
	habit lack-streams
}
