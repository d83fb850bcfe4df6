# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# VLAN 100 on the hosts' interfaces. Where the kernel has no VLANs, the daemon is told that a veth is one.

VLAN=eth0.100

start_xroce_for_vlans() {
	if on a ip link add link "$NIC" name trial type vlan id 1 2>/dev/null; then
		on a ip link delete trial
		VLAN_KIND=real
		start_xroce "$@"
	else
		[[ -z ${VMTEST:-} ]] || kernel_lacks VLAN devices
		VLAN_KIND=false
		disguised vlan start_xroce "$@"
	fi
}

# add_vlan HOST PEER: GID 3 is then its link-local address, 4 its IPv4 and 5 its IPv6 address.
add_vlan() {
	local own peer
	own=$(host_number "$1")
	peer=$(host_number "$2")

	if [[ $VLAN_KIND == real ]]; then
		on "$1" ip link add link "$NIC" name "$VLAN" up type vlan id 100 egress-qos-map 2:3
	else
		on "$1" ip -batch - <<-EOF
			link add $VLAN address $(mac "$1") up type veth peer name nowhere
			link set nowhere up
			neighbour add 198.51.100.$peer lladdr $(mac "$2") dev $VLAN
			neighbour add 2001:db8:1::$peer lladdr $(mac "$2") dev $VLAN
		EOF
	fi
	wait_until status_is "$1" '.gids | length' 4
	on "$1" ip address add "198.51.100.$own/24" dev "$VLAN"
	on "$1" ip address add "2001:db8:1::$own/64" dev "$VLAN" nodad
	wait_until status_is "$1" '[.gids[].vlan]' '[0,0,0,100,100,100]'
}

# tags_of FILTER: the VLAN ids and priorities among the captured frames that match.
tags_of() {
	decode "$1" vlan.id vlan.priority | sort -u | xargs
}
