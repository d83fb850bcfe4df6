# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# A key names the memory that was registered, and not its addresses.
# timeout: 240
# slow under emulation

KEYS=$PROGRAMS/stale_keys
FORBID=$PROGRAMS/no_userfaultfd

needs_userfaultfd() {
	! "$FORBID" || skip 'userfaultfd is not available'
}

# check
test_an_old_key_reaches_nothing_of_the_next_buffer() {
	xroce_hosts
	pair a b env XROCE_LOG=debug "$KEYS" replaced
	expect_match 'region 0x[0-9a-f]+, 41943040 bytes at 0x[0-9a-f]+: .* unmapped by munmap\(\) or free\(\)' \
		"$(output server)"
	pair a b "$FORBID" "$KEYS" replaced
}

test_a_freed_buffer_needs_no_handler_and_no_open_signal() {
	xroce_hosts
	pair a b "$KEYS" freed
	pair a b "$FORBID" "$KEYS" freed
}

# check
test_each_way_of_losing_memory() {
	xroce_hosts
	verbs a "$KEYS" losses survivals
	verbs a "$FORBID" "$KEYS" losses survivals
}

# where_the_kernel_can STORY
where_the_kernel_can() {
	local status=0

	xroce_hosts
	verbs a "$KEYS" "$1" || status=$?
	((status != SKIP_STATUS)) || skip "this kernel is too old for the story \"$1\""
	expect "$status" -eq 0
}

# both links
test_discarding_loses_only_bytes_that_are_nowhere_else() {
	xroce_hosts
	verbs a "$KEYS" discards
	verbs a "$FORBID" "$KEYS" discards
}

# both links
test_guard_pages_count_as_discarded() {
	where_the_kernel_can guards
	verbs a "$FORBID" "$KEYS" guards
}

# both links
test_process_madvise_counts_as_madvise() {
	where_the_kernel_can process_advice
	verbs a "$FORBID" "$KEYS" process_advice
}

# both links
test_registering_keeps_the_programs_own_write_protection() {
	needs_userfaultfd
	where_the_kernel_can write_protection
}

# check
test_unmapping_races_a_stream_of_writes() {
	xroce_hosts
	verbs a "$KEYS" races
	verbs a "$FORBID" "$KEYS" races
}

test_watching_stays_out_of_the_programs_way() {
	xroce_hosts
	verbs a "$KEYS" habits losses
	verbs a "$FORBID" "$KEYS" habits losses
}

test_many_regions_do_not_use_up_the_mappings() {
	needs_userfaultfd
	xroce_hosts
	verbs a "$KEYS" many_mappings
}

test_raw_system_calls_are_noticed() {
	needs_userfaultfd
	xroce_hosts
	verbs a "$KEYS" raw_losses raw_races neighbour
}

# with_stories OUTPUT MAIN ARGUMENT...: builds the stories of stale_keys around another main().
with_stories() {
	compile "$1" -I "$ROOT/user" "$ROOT"/selftests/programs/{stale_keys/{losses,memory,races,requests},common/queue_pair}.c \
		"$ROOT/selftests/$2" "${@:3}" -libverbs
}

beside_ucx() {
	with_stories ucx_hooks middleware/ucx_hooks.c -l:libucm.so.0 -l:libucs.so.0
	xroce_hosts
	verbs a "$WORK/ucx_hooks"
	verbs a "$FORBID" "$WORK/ucx_hooks"
}

beside_libfabric() {
	with_stories fabric_cache middleware/fabric_cache.c -l:libfabric.so.1
	xroce_hosts
	verbs a env FI_MR_CACHE_MONITOR=memhooks "$FORBID" "$WORK/fabric_cache"
	needs_userfaultfd
	verbs a env FI_MR_CACHE_MONITOR=memhooks "$WORK/fabric_cache"
	# libfabric asks for a kind of userfaultfd that takes privilege, and without it caches nothing.
	on_xdp || return 0
	verbs a env FI_MR_CACHE_MONITOR=userfaultfd "$WORK/fabric_cache"
	verbs a env FI_MR_CACHE_MONITOR=userfaultfd "$WORK/fabric_cache" raw
}

test_beside_ucxs_cache() {
	beside_ucx
}

test_beside_the_current_ucxs_cache() {
	use_current_releases
	beside_ucx
}

test_beside_libfabrics_cache() {
	beside_libfabric
}

test_beside_the_current_libfabrics_cache() {
	use_current_releases
	beside_libfabric
}

test_a_program_under_address_sanitizer() {
	compile sanitized -fsanitize=address -I "$ROOT/user" "$ROOT/user/base/mappings.c" \
		"$ROOT"/selftests/programs/{stale_keys/*,common/{queue_pair,side_socket}}.c -libverbs
	xroce_hosts
	# ASan 12 cannot lay out its memory under wide address randomisation.
	verbs a setarch --addr-no-randomize "$WORK/sanitized" races
}
