# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The host "guest" is a virtual machine, whose $NIC is virtio-net. Commands reach it through the switch.

GUEST_IPV4=192.0.2.7
GUEST_PORT=7000

# guest_hosts MTU: a and the guest on a switch.
guest_hosts() {
	bridged_hosts "$1" a
	# An emulated guest reads slowly, and a short queue would be a loss that no test asked for.
	on switch ip -batch - <<-EOF
		tuntap add to-guest mode tap multi_queue
		link set to-guest mtu $1 txqueuelen 30000 master br0 up
	EOF
	spawn qemu switch env TAP=to-guest TMPDIR="$WORK" "$ROOT/selftests/vm/boot" "$GUEST_KERNEL" 3600 \
		bash -ec "
			sysctl -qw net.ipv6.conf.{default,$NIC}.accept_dad=0
			ip link set $NIC address $(mac guest) mtu $1 up
			ip address add $GUEST_IPV4/24 dev $NIC
			ip address add 2001:db8::7/64 dev $NIC
			echo ready
			PATH=${PATH@Q} /run/busybox nc -ll -p $GUEST_PORT -e ${ROOT@Q}/selftests/vm/remote --serve"
	wait_for_output qemu ^ready
	wait_while_running qemu guest_answers
}

guest_answers() {
	on guest true 2>/dev/null
}

guest_is_listening() {
	[[ -n $(on guest ss -Hltn "sport != $GUEST_PORT") ]]
}

# Its GIDs are in the same order as xroce's.
start_soft_roce() {
	on guest modprobe --all rdma_rxe rdma_ucm
	on guest rdma link add rxe0 type rxe netdev "$NIC"
	wait_until soft_roce_gid_is 2 2001:0db8:0000:0000:0000:0000:0000:0007
}

# soft_roce_hosts MTU [OPTION...]: guest_hosts, with xroce on a and Soft-RoCE on the guest.
soft_roce_hosts() {
	guest_hosts "$1"
	start_xroce "${@:2}"
	start_soft_roce
}

# soft_roce_gid_is INDEX GID
soft_roce_gid_is() {
	[[ $(on guest cat "/sys/class/infiniband/rxe0/ports/1/gids/$1") == "$2" ]]
}

guest_listens_for_cm() {
	[[ $(on guest rdma resource show cm_id) == *LISTEN* ]]
}

# soft_roce_counter NAME: through netlink, since sysfs caches it.
soft_roce_counter() {
	on guest rdma --json statistic show link rxe0/1 | jq -e --arg name "$1" '.[0][$name]'
}

# each_way FUNCTION ARGUMENT...: calls `FUNCTION SERVER_HOST CLIENT_HOST ARGUMENT...` twice, with
# xroce and then Soft-RoCE as the server.
each_way() {
	run_servers_with xroce run --
	run_clients_with env
	"$1" a guest "${@:2}"
	run_servers_with env
	run_clients_with xroce run --
	"$1" guest a "${@:2}"
}
