# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The packet path needs neither the heap nor the process's memory map.
# timeout: 120
# slow under emulation

test_traffic_loss_and_errors_allocate_nothing() {
	bridged_hosts 1500 a b
	start_xroce
	drop_frames 1
	pair a b env XROCE_LOG=debug "$PROGRAMS/memory_map" count
	expect_counter a out_of_seq_request -gt 0
	expect_match 'no region or window' "$(output server)"
}

test_traffic_goes_on_while_4_gib_are_registered() {
	slow "it takes 4 GiB of memory"
	needs_free_gib 6
	bridged_hosts 1500 a b
	start_xroce
	drop_frames 1
	TIME_LIMIT=100 pair a b "$PROGRAMS/memory_map" register
}
