# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The replicated register of examples/, and its test, as docs/internals/faults.md shows them.
# slow under emulation
# one link: a private network is always on sockets

copy_the_example() {
	use_socket_link
	add_host a
	mkdir -m 1777 "$WORK/tmp"
	install -m 644 "$ROOT/examples/register.c" "$WORK"
	install -m 755 "$ROOT/examples/register-test" "$WORK"
}

# run_the_test [OPTION...]: as nobody, with these options of `xroce run`.
run_the_test() {
	on a env TMPDIR="$WORK/tmp" REGISTER_TIMEOUT=$((30 * TIME_SCALE)) \
		xroce run "$@" -- "$WORK/register-test"
}

expect_nothing_left() {
	expect -z "$(pgrep -x register)"
	expect -z "$(find "$WORK/tmp" -mindepth 1)"
	wait_until has_no_daemon a
}

# break_the_register SED_COMMAND
break_the_register() {
	sed "$1" "$ROOT/examples/register.c" >"$WORK/register.c"
	! cmp -s "$ROOT/examples/register.c" "$WORK/register.c" || fail "$1 changes nothing"
}

test_the_register_passes_with_the_output_in_the_docs() {
	copy_the_example
	run_the_test --hosts 4 &>"$WORK/test.log"
	sed -n '/^All hosts are up$/,/^PASSED$/p' "$ROOT/docs/internals/faults.md" | diff - "$WORK/test.log"
	expect_nothing_left
}

test_a_quorum_of_one_is_caught() {
	copy_the_example
	break_the_register 's|holders > replicas / 2|holders > 0|'
	expect_failure '^FAILED: get (gave .*, not [a-z]+|succeeded without a majority)$' run_the_test --hosts 4
	expect_nothing_left
}

test_a_get_that_does_not_write_back_is_caught() {
	copy_the_example
	break_the_register '/offer_to_majority(newest, replicas);/d'
	expect_failure "^FAILED: get gave 'yellow', not white$" run_the_test --hosts 4
	expect_nothing_left
}

test_it_runs_only_in_a_private_network() {
	copy_the_example
	expect_failure 'private network' run_the_test
	expect_nothing_left
}
