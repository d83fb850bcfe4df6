# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What `ulimit` and its kin do to a socket device, and its own limits.
# slow under emulation
# one link: each test brings up its devices itself

lone_host() {
	use_socket_link
	add_host a
}

# ping_pong COMMAND...: two programs meet, each started through the command.
ping_pong() {
	spawn server a "$@" ibv_rc_pingpong -g 1 -e -n 10
	wait_for_listener server
	on a "$@" ibv_rc_pingpong -g 1 -e -n 10 127.0.0.1
	finish server
}

test_511_processes_fit_linuxs_default_limits_and_the_next_is_told() {
	lone_host
	spawn many a prlimit --nofile=1024:4096 xroce run -- "$PROGRAMS/occupy" 600
	TIME_LIMIT=120 wait_for_output many 'have a QP'
	expect_match '^511 have a QP' "$(output many)"
	expect_match 'xroce0 is full: 511 processes' "$(output many)"
}

test_a_daemon_that_is_out_of_descriptors_says_so() {
	lone_host
	spawn many a prlimit --nofile=64 xroce run -- "$PROGRAMS/occupy" 100
	wait_for_output many 'have a QP'
	expect_match 'daemon .*ulimit -n. is 64' "$(output many)"
	expect "$(device_status a .state)" = '"ACTIVE"'
}

test_soft_limits_do_not_bind_the_daemon() {
	lone_host
	spawn first a prlimit --fsize=$((1 << 20)): --nofile=64: --cpu=100: xroce run -- sleep 100
	wait_for_output first started
	expect_match '^Max cpu time +unlimited' "$(cat "/proc/$(daemon_pid a)/limits")"
	ping_pong prlimit --fsize=$((1 << 20)) xroce run --
}

test_a_limit_that_keeps_the_daemon_from_starting_is_named() {
	lone_host
	expect_failure 'ulimit -f. is 1024 KiB' on a prlimit --fsize=$((1 << 20)) xroce run true
	expect_failure 'ulimit -n. is 12' on a prlimit --nofile=12 xroce run true
	expect_failure 'ulimit -v. is 20480 KiB' on a prlimit --as=$((20 << 20)) xroce run true
	expect_failure 'ulimit -u. is 1' on a nobody prlimit --nproc=1 "$WORK/build/xroce" run true
}

test_a_limit_that_stops_the_library_is_named() {
	local mib said

	lone_host
	on a xroce up lo
	expect_failure 'ulimit -v. is 16384 KiB' verbs a prlimit --as=$((16 << 20)) ibv_rc_pingpong
	for mib in 24 40 56 72 88 104; do
		said=$(verbs a prlimit --as=$((mib << 20)) "$PROGRAMS/datagram" -g 1 127.0.0.1 5 2>&1) ||
			expect_match "ulimit -v. is $((mib << 10)) KiB" "$said"
	done
	expect_failure 'ulimit -u. is 1' verbs a prlimit --nproc=1 ibv_rc_pingpong
	expect_failure 'ulimit -n. is 7' verbs a prlimit --nofile=7 ibv_rc_pingpong
}

test_sysfs_can_be_read_where_no_file_may_be_written() {
	lone_host
	expect "$(verbs a prlimit --fsize=0 cat /sys/class/infiniband/xroce0/ports/1/state)" = '4: ACTIVE'
}

test_root_of_a_user_namespace_gets_sockets() {
	local inside

	share_build
	nobody unshare --map-root-user true || skip 'ordinary users may not make user namespaces here'
	inside=$(on here nobody unshare --map-root-user --net sh -ec '
		ip link add eth0 up type veth peer name other
		ip link set lo up
		xroce up eth0
		xroce run -- ibv_devices
		xroce down eth0
		xroce down eth0 || true' 2>&1)
	expect_match 'It uses UDP sockets, since XDP needs root' "$inside"
	expect_match '^ +xroce0' "$inside"
	expect_match 'nothing is up on eth0' "$inside"
}
