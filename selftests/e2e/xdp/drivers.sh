# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Drivers that the tests cannot have, as a veth that gives their answers.
# one link: it is about XDP

# as_driver NAME COMMAND...: runs it on a, and prints all of its output as one line.
as_driver() {
	DRIVER=$1 disguised hardware on a "${@:2}" 2>&1 | tr -s '\n ' ' '
}

# needs_of DRIVER COMMAND...: up falls back, and it and doctor name each command.
needs_of() {
	local up doctor command

	doctor=$(as_driver "$1" xroce doctor "$NIC")
	up=$(as_driver "$1" xroce up "$NIC")
	expect "$(device_status a .xdp_mode)" = '"generic"'
	on a xroce down "$NIC"
	for command in "${@:2}"; do
		expect_match "\`sudo $command\`" "$doctor"
		expect_match "\`sudo $command\`" "$up"
	done
	[[ $doctor != *'has no XDP'* ]] || fail "$doctor"
}

# runs_natively DRIVER: although LRO is on, which down puts back.
runs_natively() {
	local before

	on a ethtool -K "$NIC" rx-udp-gro-forwarding on
	before=$(host_state a)
	[[ $(as_driver "$1" xroce doctor "$NIC") != *'for native XDP'* ]] || fail 'doctor still advises'
	as_driver "$1" xroce up "$NIC"
	expect "$(device_status a .xdp_mode)" = '"native"'
	on a xroce down "$NIC"
	expect_host_state a "$before"
}

# narrow MTU CHANNELS
narrow() {
	local host

	for host in a b; do
		on "$host" ip link set "$NIC" mtu "$1"
		on "$host" ethtool -L "$NIC" rx "$2" tx "$2"
	done
}

test_ena_needs_fewer_channels_and_a_smaller_mtu() {
	two_hosts 9001
	needs_of ena "ethtool -L $NIC combined 2" "ip link set dev $NIC mtu 3498"
	narrow 3499 2
	needs_of ena "ip link set dev $NIC mtu 3498"
	narrow 3498 2
	runs_natively ena
}

test_gve_needs_fewer_channels_a_smaller_mtu_and_no_lro() {
	two_hosts 2033
	needs_of gve "ethtool -L $NIC rx 2 tx 2" "ip link set dev $NIC mtu 2032"
	narrow 2032 2
	runs_natively gve
}

test_netvsc_needs_a_smaller_mtu_and_no_lro() {
	two_hosts 3507
	needs_of hv_netvsc "ip link set dev $NIC mtu 3506"
	on a ip link set "$NIC" mtu 3506
	runs_natively hv_netvsc
}

test_bnxt_stops_stripping_tags() {
	local before

	two_hosts
	before=$(host_state a)
	[[ $(as_driver bnxt_en xroce up "$NIC") != *strips* ]] || fail 'it still strips them'
	expect_match '^rx-vlan-stag-hw-parse: off' "$(on a ethtool -k "$NIC")"
	on a xroce down "$NIC"
	expect_host_state a "$before"
}

# strips INTERFACE on|off
strips() {
	[[ $(on a ethtool -k "$1") == *"rx-vlan-offload: $2"* ]]
}

# Once its kind is hidden, a bridge has members as a bond does.
test_members_show_their_tags_while_they_are_members() {
	two_hosts
	on a ip -batch - <<-EOF
		link add master0 up type bridge
		link add late up type veth peer name unused
		link set $NIC master master0
	EOF
	disguised hardware on a xroce up master0
	strips "$NIC" off
	strips late on
	on a ip link set late master master0
	wait_until strips late off
	on a ip link set "$NIC" nomaster
	wait_until strips "$NIC" on
	signal_daemon a KILL
	on a xroce down master0
	strips late on
}

# with_adapter DEVICE DRIVER NODE_TYPE COMMAND...: runs it on a, where that device has $NIC.
with_adapter() {
	local class=$WORK/class-$1 pci=$WORK/pci-$1/0000:3b:00.1

	mkdir -p "$class/infiniband/$1/ports/1/gid_attrs/ndevs" "$pci"
	echo "$NIC" >"$class/infiniband/$1/ports/1/gid_attrs/ndevs/0"
	echo "$3" >"$class/infiniband/$1/node_type"
	ln -sfn "$pci" "$class/infiniband/$1/device"
	ln -sfn "../drivers/$2" "$pci/driver"
	# shellcheck disable=SC2016
	on a sh -c 'mount --bind "$0" /sys/class && exec "$@"' "$class" "${@:4}"
}

test_an_adapter_that_takes_the_port_is_named_with_the_command() {
	local turn_off='devlink dev param set pci/0000:3b:00.1 name enable_roce value false cmode'

	two_hosts
	expect_failure '^FAIL +other RDMA +.*mlx5_0 takes UDP port 4791' \
		with_adapter mlx5_0 mlx5_core '1: CA' xroce doctor "$NIC"
	expect_failure "$turn_off driverinit" with_adapter mlx5_0 mlx5_core '1: CA' xroce doctor "$NIC"
	expect_failure "$turn_off runtime" with_adapter irdma0 ice '1: CA' xroce doctor "$NIC"
	expect_failure 'modprobe -r bnxt_re' with_adapter bnxt_re0 bnxt_en '1: CA' xroce doctor "$NIC"
	expect_match '^note +other RDMA +.*qedr0 may take' "$(with_adapter qedr0 qede '1: CA' xroce doctor "$NIC")"
	expect_match '^ok +other RDMA' "$(with_adapter irdma1 ice '4: RNIC' xroce doctor "$NIC")"
	expect_match "$turn_off driverinit.*devlink dev reload pci/0000:3b:00.1" \
		"$(with_adapter mlx5_0 mlx5_core '1: CA' xroce up "$NIC" 2>&1)"
}
