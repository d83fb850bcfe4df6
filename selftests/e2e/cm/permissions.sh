# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# What a user may do with the connection manager. Each test chooses its link.
# slow under emulation
# one link: each test brings up its devices itself

WITH_CAPABILITY=(setpriv --reuid 1001 --regid 1001 --clear-groups
	--inh-caps=+net_bind_service --ambient-caps=+net_bind_service)

# story STORY WRAPPER...
story() {
	on a "${@:2}" xroce run -- "$PROGRAMS/cm_cases" "$(ipv4 a)" "$1"
}

expect_low_ports_to_need_the_capability() {
	story low_ports_are_allowed "${WITH_CAPABILITY[@]}"
	story privileged_ports as-user 1001
	story the_daemon_refuses_low_ports as-user 1001
	# It has every capability, but none over the host's network.
	story privileged_ports as-user 1001 unshare --map-root-user
	# As in Linux, this opens ports of TCP and UDP only.
	on a sysctl -qw net.ipv4.ip_unprivileged_port_start=0
	story privileged_ports as-user 1001
	story low_ports_are_allowed "${WITH_CAPABILITY[@]}"
}

test_low_ports_need_the_capability_on_xdp() {
	xroce_hosts
	share_build
	story privileged_ports setpriv --bounding-set=-net_bind_service
	expect_low_ports_to_need_the_capability
}

test_low_ports_need_the_capability_on_sockets() {
	two_hosts
	share_build
	on a as-user 1001 xroce up "$NIC"
	expect_low_ports_to_need_the_capability
}

test_the_root_of_a_user_namespace_binds_low_ports_in_its_own_network() {
	share_build
	# shellcheck disable=SC2016
	nobody unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' - \
		xroce run -- "$PROGRAMS/cm_cases" 127.0.0.1 low_ports_are_allowed
}

test_made_up_qp_numbers_connect_only_where_no_other_user_has_qps() {
	two_hosts
	share_build
	story made_up_qp_numbers_connect as-user 1002
	tear_down
	xroce_hosts
	story made_up_qp_numbers_are_refused as-user 1001
}
