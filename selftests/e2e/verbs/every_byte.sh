# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Every byte of every kind of transfer, on a clean link.
# timeout: 300
# slow under emulation

check() {
	pair a "${CLIENT:-b}" "$PROGRAMS/bytecheck" "$@"
}

rc_on_both_families() {
	check -g 1 -S 1
	expect_match "right at MTU $1" "$(output client)"
	check -g 2 -S 2
	check -g 1 -S 3 --checksum
	check -g 2 -S 4 --checksum
	CLIENT=a check -g 1 -S 5
	expect_no_damage a b
}

# check
test_rc_moves_every_byte() {
	at_each_mtu rc_on_both_families "$NO_MEMORY_LINK"
}

unreliable_services() {
	local service

	for service in --ud --uc; do
		check "$service" -g 1
		check "$service" -g 2 --wr --srq
		CLIENT=a check "$service"
	done
}

# check
test_ud_and_uc_move_every_byte() {
	at_each_mtu unreliable_services "$NO_MEMORY_LINK"
}

test_every_path_mtu_works() {
	local mtu

	xroce_hosts 4296
	for mtu in 256 512 2048; do
		check -m "$mtu" -s 300000
	done
}

test_atomics_give_the_results_of_one_run_each() {
	xroce_hosts
	check --atomics
	check --atomics --atomic-write
	expect_counter a rx_atomic_requests -gt 1000
}

# check
test_shared_receive_queues_and_xrc_move_every_byte() {
	xroce_hosts 4296
	check --srq
	check --xrc --atomics
	check --xrc --atomics --wr -g 2
}

test_memory_windows_move_every_byte() {
	xroce_hosts
	check --windows --atomics
	check --windows --wr
}

test_every_kind_of_region_moves_every_byte() {
	local kind

	xroce_hosts 4296
	for kind in --on-demand --implicit --device; do
		check "$kind" --atomics
	done
}

test_late_receives_move_every_byte() {
	xroce_hosts
	check --rnr -s 100000
	expect_counter a send_rnr_err -gt 0
	expect_counter b rcvd_rnr_err -gt 0
}

test_messages_of_2_gib_move_every_byte() {
	slow "takes 4 GiB of memory and a minute"
	needs_free_gib 6
	xroce_hosts 4296
	TIME_LIMIT=300 check -n 0 -s $((1 << 31))
}
