# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Groups that stay on one device. They use the functions of measures.sh. Host a has the memory link,
# and host b is kept off it.

set_up_one_host() {
	two_hosts 4296
	on a xroce up "$NIC" >/dev/null
	on b xroce up --quota channels=0 "$NIC" >/dev/null
}

# within HOST NAME COLUMN COMMAND...
within() {
	pair "$1" "$1" "${@:4}"
	sample "$2" "$(result "$3")"
}

measure_one_host() {
	local host

	pinned xroce run --
	for host in a b; do
		within "$host" "one_host_bw_$host" 4 ib_write_bw -F -x 1 -N --report_gbits -n 20000
		within "$host" "one_host_lat_$host" 5 ib_send_lat -F -x 1 -s 64 -n 100000
	done
	sample ring_bw "$(timeout 20 "$BENCH/ring_floor" bandwidth 4096)"
	sample ring_lat "$(timeout 20 "$BENCH/ring_floor" latency 64)"
	pinned env UCX_TLS=sm
	pair a a ucx_perftest -f -t tag_bw -s 65536 -n 20000 -w 2000
	sample ucx_shm_bw "$(result 6 | awk '{ print $1 * 8 * 1048576 / 1e9 }')"
	within a ucx_shm_lat 2 ucx_perftest -f -t tag_lat -s 64 -n 100000 -w 10000
}

set_up_processes() {
	set_up_one_host
}

# all_to_all HOST PROCESSES ROUNDS
all_to_all() {
	spawn client "$1" xroce run -- "$PROGRAMS/all_to_all" "$2" "$3"
	TIME_LIMIT=180 finish client
	sample "all_$2_time_$1" "$(result 2)"
	sample "all_$2_memory_$1" "$(result 3)"
	wait_until ports_are "$1" 1
}

# Either way, 200,000 messages.
measure_processes() {
	local host

	for host in a b; do
		all_to_all "$host" 10 2000
		all_to_all "$host" 100 20
	done
}
