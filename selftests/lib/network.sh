# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Hosts are network namespaces, named by the letters a to z. Each has one interface, $NIC, with four
# queues and default offloads. Its addresses make GID 0 link-local, GID 1 IPv4 and GID 2 IPv6.

NIC=eth0

namespace() {
	echo "${WORK##*/}-$1"
}

hosts() {
	ip netns list | sed -n "s/^$(namespace '')\([^ ]*\).*/\1/p" | sort
}

# Those that are neither switch nor router.
end_hosts() {
	hosts | sed -n '/^.$/p'
}

# way_to HOST: sets WAY to the words that run a command there. "here" is the caller's own namespace.
way_to() {
	case $1 in
	here) WAY=(env) ;;
	guest) WAY=(ip netns exec "${WORK##*/}-switch" "$ROOT/selftests/vm/remote" "$GUEST_IPV4/$GUEST_PORT") ;;
	*) WAY=(ip netns exec "${WORK##*/}-$1") ;;
	esac
}

# on HOST COMMAND...: runs it there, for at most TIME_LIMIT seconds, 60 unless set.
on() {
	way_to "$1"
	timeout --foreground --kill-after=5 $((${TIME_LIMIT:-60} * TIME_SCALE)) "${WAY[@]}" "${@:2}"
}

host_number() {
	echo $(($(printf %d "'$1") - 96))
}

mac() {
	printf '02:00:00:00:00:%02x\n' "$(host_number "$1")"
}

ipv4() {
	first_address "$1" -4
}

ipv6() {
	first_address "$1" -6
}

first_address() {
	on "$1" ip "$2" -oneline address show dev "$NIC" scope global |
		awk -F '[ /]+' 'NR == 1 { print $4 }'
}

add_host() {
	ip netns add "$(namespace "$1")"
	on "$1" sysctl -qw net.ipv6.conf.default.accept_dad=0
	on "$1" ip link set lo up
}

remove_host() {
	ip netns pids "$(namespace "$1")" | xargs -r kill -KILL 2>/dev/null || true
	ip netns delete "$(namespace "$1")"
}

# add_cable MTU HOST INTERFACE HOST INTERFACE
add_cable() {
	local settings=(mtu "$1" numtxqueues 4 numrxqueues 4)

	ip link add "$3" netns "$(namespace "$2")" "${settings[@]}" type veth \
		peer name "$5" netns "$(namespace "$4")" "${settings[@]}"
}

# configure_host HOST [IPV4_PREFIX IPV6_PREFIX]
configure_host() {
	local number
	number=$(host_number "$1")

	on "$1" ip -batch - <<-EOF
		link set $NIC address $(mac "$1") up
		address add ${2:-192.0.2.}$number/24 dev $NIC
		address add ${3:-2001:db8::}$number/64 dev $NIC nodad
	EOF
}

has_link_local_address() {
	[[ -n $(on "$1" ip -6 address show dev "${2:-$NIC}" scope link -tentative) ]]
}

# The kernel notices a new carrier up to a second late, and drops frames until then.
wait_for_links() {
	local host

	for host; do
		wait_until has_link_local_address "$host"
	done
}

# two_hosts [MTU]: a and b, on a veth pair.
two_hosts() {
	add_host a
	add_host b
	add_cable "${1:-1500}" a "$NIC" b "$NIC"
	configure_host a
	configure_host b
	wait_for_links a b
}

# bridged_hosts MTU HOST...: each is on port to-HOST of br0, in the host "switch".
bridged_hosts() {
	local mtu=$1 host
	shift

	add_host switch
	on switch ip -batch - <<-EOF
		link add br0 mtu $mtu up type bridge
		address add 192.0.2.254/24 dev br0
	EOF
	for host; do
		add_host "$host"
		add_cable "$mtu" "$host" "$NIC" switch "to-$host"
		on switch ip link set "to-$host" master br0 up
		# A real switch puts the tag in the frame. A veth would keep it where XDP cannot see it.
		on switch ethtool -K "to-$host" tx-vlan-offload off
		configure_host "$host"
	done
	wait_for_links "$@"
	for host; do
		wait_until has_link_local_address switch "to-$host"
	done
}

# attach_to_router MTU HOST IPV4_PREFIX IPV6_PREFIX
attach_to_router() {
	add_host "$2"
	add_cable "$1" "$2" "$NIC" router "to-$2"
	on router ip -batch - <<-EOF
		link set to-$2 up
		address add ${3}254/24 dev to-$2
		address add ${4}fe/64 dev to-$2 nodad
	EOF
	configure_host "$2" "$3" "$4"
	wait_for_links "$2"
	wait_until has_link_local_address router "to-$2"
	on "$2" ip route add default via "${3}254"
	on "$2" ip route add default via "${4}fe"
}

# routed_hosts [MTU]: a and b, in two subnets on ports to-a and to-b of the host "router".
routed_hosts() {
	add_host router
	on router sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
	attach_to_router "${1:-1500}" a 192.0.2. 2001:db8::
	attach_to_router "${1:-1500}" b 198.51.100. 2001:db8:1::
}

# relayed_hosts LEAST [MOST]: a and b, joined by a process that holds each frame for a random number
# of microseconds in that range, and pads short ones as Ethernet does. With one number it is a long
# link, which carries GSO buffers and TCP's large segments whole.
relayed_hosts() {
	local host

	add_host relay
	for host in a b; do
		add_host "$host"
		add_cable 1500 "$host" "$NIC" relay "to-$host"
		on relay ip link set "to-$host" up
		configure_host "$host"
		(($# == 1)) || on "$host" ethtool -K "$NIC" tx off >/dev/null
		wait_for_links "$host"
		wait_until has_link_local_address relay "to-$host"
	done
	spawn relay relay "$PROGRAMS/relay" to-a to-b "$1" "${2:-$1}"
	wait_for_output relay ready
}

# spoil_gso HOST drop|drop_small|renumber: what becomes of those that it sends into the switch.
spoil_gso() {
	on switch tc qdisc replace dev "to-$1" clsact
	on switch tc filter replace dev "to-$1" ingress priority 1 handle 1 \
		bpf direct-action object-file "$BUILD/selftests/bad_nic.bpf.o" section "tc/$2"
}

# packets_by_queue HOST: a line for each transmit queue, if the root qdisc is mq.
packets_by_queue() {
	on "$1" tc -s class show dev "$NIC" | awk '/^class/ { mq = $2 == "mq" } mq && $1 == "Sent" { print $4 }'
}
