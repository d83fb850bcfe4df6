# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# How much of their caller's stack the verbs take.
# slow under emulation
# both links

# measure CLIENT_HOST GID_INDEX: against a server on a, while packets are lost, repeated and overtaken.
measure() {
	local action

	on a xroce fault clear
	# Not the NAK that ends a connection, which is sent only once.
	for action in drop duplicate reorder corrupt; do
		on a xroce fault "$action" --opcode send_middle,write_middle,read_response --probability 0.5% >/dev/null
	done
	pair a "$1" "$PROGRAMS/stack_use" "$2"
	expect_match '^ *[1-9][0-9]{2,3} ibv_post_send$' "$(output client)"
	expect_counter a retransmitted_pkts -gt 0
	output client
}

test_verbs_fit_a_small_stack_between_hosts() {
	xroce_hosts
	measure b 1
	! on_xdp || run_clients_with xroce run --direct --
	measure b 2
	expect_counter a sent_trains -gt 0
}

test_verbs_fit_a_small_stack_in_shared_memory() {
	xroce_hosts
	measure a 1
	expect_counter a sent_by_memory -gt 0
}

test_verbs_fit_a_small_stack_within_a_host() {
	xroce_hosts 1500 "$NO_MEMORY_LINK"
	measure a 0
	expect_counter a sent_trains -gt 0
}
