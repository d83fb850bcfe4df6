# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The device that `xroce run` makes when there is none, and whom a socket device serves.
# slow under emulation
# one link: the automatic device is always on sockets

# A host with nothing but loopback, and no IPv6.
bare_host() {
	use_socket_link
	add_host a
	on a sysctl -qw net.ipv6.conf.all.disable_ipv6=1
}

# as UID COMMAND...: xroce on a, as that user.
as() {
	on a as-user "$1" "$WORK/build/xroce" "${@:2}"
}

# loopback_pair COMMAND...
loopback_pair() {
	serve server a "$@"
	spawn client a "${CLIENT_RUN[@]}" "$@" 127.0.0.1
	finish client server
}

udp_port_is_free() {
	[[ -z $(on a ss -Hanu 'sport = 4791') ]]
}

gid_1_of_a_new_device() {
	verbs a true 2>&1 | sed -n 's/.*GID 1 is \(.*\)\.$/\1/p'
	on a xroce down xroce0 &>/dev/null || true
	wait_until has_no_daemon a
}

# check
test_it_says_so_once_needs_no_files_and_leaves_nothing() {
	local before

	bare_host
	before=$(on a ss -Hanxu && find /run /dev)
	# shellcheck disable=SC2016
	on a unshare --mount sh -ec 'for folder in /run /dev; do mount -o remount,bind,ro $folder; done
		exec nobody env -i "$0" run -- sh -c "ibv_devices; $0 run -- ibv_devices"' \
		"$WORK/build/xroce" >"$WORK/out.log" 2>"$WORK/err.log"
	expect "$(output err)" = 'xroce: no device was up, so started xroce0 on UDP sockets; GID 1 is 127.0.0.1.'
	expect "$(grep -c xroce0 "$WORK/out.log")" -eq 2
	TIME_LIMIT=10 wait_until has_no_daemon a
	expect "$(on a ss -Hanxu && find /run /dev)" = "$before"
}

# check
test_concurrent_runs_share_one_daemon() {
	local i

	bare_host
	for i in {1..8}; do
		spawn "run$i" a xroce run -- sh -c 'ibv_devices && exec sleep 100'
	done
	for i in {1..8}; do
		wait_for_output "run$i" '^ +xroce0'
	done
	expect "$(daemon_pid a | wc -l)" -eq 1
	expect "$(cat "$WORK"/run?.log | grep -c ^xroce:)" -eq 1
}

# check
test_the_daemon_keeps_nothing_of_its_starter() {
	local daemon

	bare_host
	spawn program a taskset -c 0 xroce run -- sh -c 'echo started; exec sleep 100' 9>"$WORK/lock"
	wait_for_output program ^started
	daemon=$(daemon_pid a)
	expect -z "$(find "/proc/$daemon/"{fd,cwd} -lname "$WORK*")"
	expect "$(ps -o sid=,pgid= "$daemon")" != "$(ps -o sid=,pgid= "${PID[program]}")"
	expect -z "$(pgrep -P "${PID[program]}" || true)"
	expect "$(grep Cpus_allowed: "/proc/$daemon/status")" = "$(grep Cpus_allowed: /proc/1/status)"
	expect "$(verbs a ls /proc/self/fd)" = "$(on a ls /proc/self/fd)"
}

test_a_containers_first_process_has_no_child_to_wait_for() {
	bare_host
	# shellcheck disable=SC2016
	expect "$(on a unshare --pid --kill-child --mount-proc nobody "$WORK/build/xroce" run -- \
		perl -e 'alarm 20; $SIG{ALRM} = sub { die }; print wait')" = -1
}

test_it_waits_for_programs_that_have_not_opened_it_yet() {
	bare_host
	# The first hides its environment and its library, and the second is left in the background.
	# shellcheck disable=SC2016
	expect_match xroce0 "$(verbs a env -i sh -c 'sleep 4; "$0" status' "$WORK/build/xroce")"
	# shellcheck disable=SC2016
	verbs a sh -c '(sleep 4; ibv_devices) >"$0" 2>&1 &' "$WORK/late.log"
	wait_until grep -qs 'node GUID' "$WORK/late.log"
	wait_until grep -q xroce0 "$WORK/late.log"
	TIME_LIMIT=10 wait_until has_no_daemon a
}

test_gid_1_is_the_address_that_a_peer_would_use() {
	bare_host
	expect "$(gid_1_of_a_new_device)" = 127.0.0.1
	on a ip -batch - <<-EOF
		link add first type veth peer name second
		link add unplugged type veth peer name unused
		address add 203.0.113.1/24 dev unplugged
		address add 192.0.2.1/24 dev first
		address add 198.51.100.1/24 dev second
		link set first up
	EOF
	expect "$(gid_1_of_a_new_device)" = 127.0.0.1
	on a ip address flush dev second
	on a ip link set second up
	wait_until sh -c "ip -n $(namespace a) link show first | grep -q 'state UP'"
	expect "$(gid_1_of_a_new_device)" = 192.0.2.1
	on a ip address add 198.51.100.1/24 dev second
	on a ip route add default via 198.51.100.254
	expect "$(gid_1_of_a_new_device)" = 198.51.100.1

	spawn program a xroce run -- sleep 100
	wait_for_output program started
	expect "$(device_status a '[.gids[].address]')" = '["198.51.100.1","198.51.100.1"]'
	on a ip link delete second
	wait_until status_is a '[.state, .gids[1].address, .mtu]' '["ACTIVE","127.0.0.1",4096]'
}

# check
test_programs_meet_on_a_host_without_a_network() {
	local gid

	bare_host
	for gid in 0 1; do
		loopback_pair ibv_rc_pingpong -g "$gid" -c -e -n 20 -s 100000
		loopback_pair ibv_ud_pingpong -g "$gid" -e -n 20
	done
	loopback_pair ib_write_bw -n 50
	spawn sleeper a xroce run -- sleep 100
	rping_pair a a 127.0.0.1
	start_listener listener a xroce run -- "$PROGRAMS/datagram" -j 239.1.2.3
	verbs a "$PROGRAMS/datagram" -g 1 -i 1 239.1.2.3 0xffffff
	wait_for_output listener '^id=1 '
	start_listener listener6 a xroce run -- "$PROGRAMS/datagram" -j ff0e::1234
	verbs a "$PROGRAMS/datagram" -g 0 -i 2 ff0e::1234 0xffffff
	wait_for_output listener6 '^id=2 '
}

# check
test_two_hosts_need_one_command_each() {
	use_socket_link
	routed_hosts
	pair a b ib_write_bw -n 50
	expect_match 'GID index +: 1' "$(output client)"
	pair a b "$PROGRAMS/bytecheck" -g 2 -n 10 -s 100000
}

test_another_user_gets_a_device_of_their_own_without_the_port() {
	two_hosts
	use_socket_link
	on a xroce up "$NIC"
	run_servers_with as-user 1001 "$WORK/build/xroce" run --
	run_clients_with "${SERVER_RUN[@]}"
	pair a a "$PROGRAMS/bytecheck" -n 10 -s 100000 --atomics
	expect_match 'UDP port 4791 is taken by a program of user nobody.*only your own programs' "$(output server)"
	expect_counter a rcvd_pkts -eq 0
	expect_failure 'reaches only this host' as 1001 run -- env XROCE_LOG=debug \
		"$PROGRAMS/datagram" -g 1 "$(ipv4 b)" 5
	spawn sleeper a "${SERVER_RUN[@]}" sleep 100
	wait_for_output sleeper 4791
	expect_failure '^FAIL +UDP port' as 1001 doctor xroce0 "$(ipv4 b)"
}

test_only_its_owner_can_use_it_and_root_only_look() {
	local place

	bare_host
	on a xroce up lo
	place=$(on a xroce status --all --json | jq -r '.[0] | .folder + "/" + .name')
	expect_match '^@xroce/[0-9]+/65534/xroce0$' "$place"
	expect_failure 'no daemon is running .* for this user' as 1001 status
	expect "$(on a as-user 1001 "$PROGRAMS/other_user" ask "$place")" = 'query: refused, session: refused, cm: refused'
	expect "$(on a "$PROGRAMS/other_user" ask "$place")" = 'query: granted, session: refused, cm: refused'
	expect "$(on a nobody "$PROGRAMS/other_user" ask "$place")" = 'query: granted, session: granted, cm: granted'
}

test_another_user_cannot_pose_as_it() {
	local place

	bare_host
	on a xroce up lo
	place=$(on a xroce status --all --json | jq -r '.[0] | .folder + "/" + .name')
	on a xroce down lo
	spawn impostor a as-user 1001 "$PROGRAMS/other_user" pose "$place"
	wait_for_output impostor ready
	expect_failure 'is taken, and not by a daemon' verbs a true
	on a nobody env LD_PRELOAD="$WORK/build/libxroce.so" ibv_devices >"$WORK/devices.log"
	expect "$(grep -c xroce0 "$WORK/devices.log")" -eq 0
	expect "$(output impostor)" = ready
}

test_an_xdp_device_that_is_dead_or_hidden_stops_it() {
	needs_xdp
	xroce_hosts
	share_build
	# shellcheck disable=SC2016
	expect_failure 'out of reach' on a unshare --mount sh -c 'mount -t tmpfs none /run && nobody xroce run true'
	signal_daemon a KILL
	expect_failure 'daemon of xroce0 has died' on a nobody xroce run true
	has_no_daemon a
}

# check
test_a_killed_daemon_ends_its_device_and_frees_the_port() {
	two_hosts
	use_socket_link
	start_listener listener a xroce run -- "$PROGRAMS/datagram"
	spawn watcher a xroce run -- stdbuf -oL ibv_asyncwatch
	wait_for_output watcher 'async event FD'
	signal_daemon a KILL
	wait_for_output watcher IBV_EVENT_DEVICE_FATAL
	wait_until udp_port_is_free
	pair a b ibv_rc_pingpong -g 1 -e -n 10
}

test_up_replaces_it_once_it_is_idle() {
	needs_xdp
	two_hosts
	use_socket_link
	spawn program a xroce run -- sleep 100
	wait_for_output program started
	expect_failure 'already has the socket device xroce0' on a xroce up "$NIC"
	stop program
	expect_match '^xroce0 is ready' "$(on a xroce up "$NIC")"
	on a xroce down "$NIC"
	verbs a true
	expect_match '^xroce0 is ready' "$(on a env SUDO_UID=65534 SUDO_GID=65534 "$WORK/build/xroce" up "$NIC")"
}

test_up_under_sudo_replaces_roots_idle_one_too() {
	local sudo=(env SUDO_UID=65534 SUDO_GID=65534 "$WORK/build/xroce")

	bare_host
	on a "${sudo[@]}" run true
	on a "${sudo[@]}" up lo
	expect "$(device_status a .local_only)" = false
}

test_a_full_backlog_does_not_hold_up_the_list_of_all() {
	local i

	bare_host
	on a xroce up lo
	for i in 1 2 3 4; do
		spawn "clog$i" a as-user 1001 "$PROGRAMS/other_user" clog "@xroce/1/1001/clog$i"
		wait_for_output "clog$i" ready
	done
	expect_match 'xroce0 +lo ' "$(on a timeout 60 "$WORK/build/xroce" status --all)"
}

test_xdp_warns_of_a_socket_device_and_keeps_new_ones_away() {
	local xroce=$WORK/build/xroce

	needs_xdp
	two_hosts
	use_socket_link
	on a xroce up lo
	expect -z "$(on a "$xroce" up "$NIC" 2>&1 | grep 'socket device' || true)"
	on a xroce down lo
	expect_failure 'already up, as xroce0' on a nobody timeout 60 "$WORK/build/xroced" "$NIC"
	on a "$xroce" down "$NIC"
	spawn program a xroce run -- sleep 100
	wait_for_output program started
	expect_match 'user nobody has a socket device' "$(on a "$xroce" up "$NIC" 2>&1)"
}

# The first daemon that it starts loses to another, which then ends.
test_a_run_starts_again_if_the_winner_of_a_race_has_ended() {
	bare_host
	mkdir -m 777 "$WORK/race"
	cp "$WORK/build/"{xroce,libxroce.so} "$WORK/race"
	cat >"$WORK/race/xroced" <<-EOF
		#!/bin/sh
		mkdir "$WORK/race/lost" 2>/dev/null || exec "$WORK/build/xroced" "\$@"
		"$WORK/build/xroce" up lo
		"$WORK/build/xroced" "\$@" 3>"$WORK/race/answer"
		"$WORK/build/xroce" down lo
		cat "$WORK/race/answer" >&3
	EOF
	chmod 755 "$WORK/race/"*
	expect_match 'so started xroce0' "$(on a nobody "$WORK/race/xroce" run true 2>&1)"
	expect -s "$WORK/race/answer"
}
