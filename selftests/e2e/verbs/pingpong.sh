# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The example programs of libibverbs.
# slow under emulation

devinfo_shows_the_port() {
	local info
	info=$(verbs a ibv_devinfo -v)

	expect_match 'hca_id:\s+xroce0$' "$info"
	expect_match 'state:\s+PORT_ACTIVE' "$info"
	expect_match 'link_layer:\s+Ethernet' "$info"
	expect_match "active_mtu:\s+$1 " "$info"
	expect_match 'GID\[  0\]:\s+fe80::ff:fe00:1, RoCE v2' "$info"
	expect_match 'GID\[  1\]:\s+::ffff:192.0.2.1, RoCE v2' "$info"
	expect_match 'GID\[  2\]:\s+2001:db8::1, RoCE v2' "$info"
	expect "$(grep -c 'GID\[' <<<"$info")" -eq 3
}

test_devinfo_shows_an_active_port_with_its_mtu_and_gids() {
	at_each_mtu devinfo_shows_the_port
}

# on_every_path PROGRAM OPTION...: on GIDs 0 to 2, between hosts and within one.
on_every_path() {
	local gid client before
	before=$(counter a rcvd_msgs)

	for client in b a; do
		for gid in 0 1 2; do
			pair a "$client" "$@" -g "$gid" -c -n 50
		done
	done
	expect_counter a rcvd_msgs -eq $((before + 9 * 50))
	expect_no_damage a b
}

rc_on_every_path() {
	on_every_path ibv_rc_pingpong -m "$1"
	on_every_path ibv_rc_pingpong -m "$1" -e
}

test_rc_passes_on_every_gid_between_hosts_and_within_one() {
	at_each_mtu rc_on_every_path
}

ud_and_uc_on_every_path() {
	on_every_path ibv_ud_pingpong -s "$1"
	on_every_path ibv_uc_pingpong -m "$1" -s 10000
}

test_ud_and_uc_pass_on_every_gid_between_hosts_and_within_one() {
	at_each_mtu ud_and_uc_on_every_path
}

test_srq_passes() {
	xroce_hosts
	pair a b ibv_srq_pingpong -g 1 -c -n 200
	pair a b ibv_srq_pingpong -g 1 -c -n 200 -e
}

test_xrc_passes() {
	xroce_hosts
	pair a b ibv_xsrq_pingpong -g 1 -n 200
	# Both ends open a domain on one file.
	pair a a ibv_xsrq_pingpong -g 1 -n 200
}

test_rc_passes_with_the_extended_interfaces() {
	local option

	xroce_hosts
	for option in --new_send --ts --odp '--odp --iodp' '--odp --prefetch' --dm; do
		# shellcheck disable=SC2086
		pair a b ibv_rc_pingpong -g 1 -c -n 50 $option
	done
}

# one link: RoCE v1 needs XDP
test_rc_passes_on_a_roce_v1_gid() {
	local gid

	bridged_hosts 1500 a b
	start_xroce --roce-v1 "$NO_MEMORY_LINK"
	gid=$(verbs a ibv_devinfo -v | sed -n 's/.*GID\[ *\([0-9]*\)\].*RoCE v1/\1/p' | sed -n 1p)
	expect "$gid" -eq 3
	start_capture a
	pair a b ibv_rc_pingpong -g "$gid" -c -n 50
	stop_capture
	expect "$(decode 'eth.type == 0x8915 && infiniband.bth' frame.number | wc -l)" -ge 400
	expect "$(decode 'udp.port == 4791 || _ws.malformed' frame.number)" = ''
	"$PROGRAMS/wirecheck" "$WORK/wire.pcap"
	pair a a ibv_rc_pingpong -g "$gid" -c -n 50
	pair a b ibv_ud_pingpong -g "$gid" -s 1024 -c -n 50
}

# They ask for a hop limit of 1, which Linux overrides.
# check
test_rc_and_ud_pass_across_a_router() {
	local gid

	routed_hosts
	start_xroce
	for gid in 1 2; do
		pair a b ibv_rc_pingpong -g "$gid" -c -n 10
		pair a b ibv_ud_pingpong -g "$gid" -s 1024 -c -n 10
	done
}

# one link: a socket needs the address
test_gid_0_works_without_the_link_local_address() {
	two_hosts
	on a ip address flush dev "$NIC" scope link
	on b ip address flush dev "$NIC" scope link
	start_xroce
	pair a b ibv_rc_pingpong -g 0 -c -n 50
}

# both links
test_asyncwatch_prints_a_link_flap() {
	xroce_hosts
	spawn watch a xroce run -- ibv_asyncwatch
	wait_for_output watch 'async event FD'
	on b ip link set "$NIC" down
	wait_for_output watch IBV_EVENT_PORT_ERR
	expect_match 'state:\s+PORT_DOWN' "$(verbs a ibv_devinfo)"
	on b ip link set "$NIC" up
	wait_for_output watch IBV_EVENT_PORT_ACTIVE
	on a ip address add 192.0.2.77/24 dev "$NIC"
	wait_for_output watch IBV_EVENT_GID_CHANGE
}
