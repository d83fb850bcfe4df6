# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Private networks, all in the namespace of host a.

# join_network OPTION...: starts one as the process "network", and makes it every later command's.
join_network() {
	unset XROCE_NETWORK
	# shellcheck disable=SC2016
	spawn network a xroce run --private "$@" -- sh -c 'echo "is $XROCE_NETWORK"; exec sleep 10000'
	wait_for_output network '^is '
	XROCE_NETWORK=$(output network | sed -n 's/^is //p')
	export XROCE_NETWORK
}

leave_network() {
	stop network TERM
	unset XROCE_NETWORK
}

# private_hosts OPTION...: a network of an ordinary user's.
private_hosts() {
	two_hosts
	use_socket_link
	join_network "$@"
}

# between SERVER_HOST CLIENT_HOST: where `pair a a` and its like then run their two programs.
between() {
	run_servers_with xroce run --host "$1" --
	run_clients_with xroce run --host "$2" --
}

# host_counter HOST NAME [DEVICE]
host_counter() {
	on a xroce stats --json --host "$1" "${3:-xroce0}" | jq ".[0].counters.$2"
}
