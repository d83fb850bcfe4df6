# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# vmtest.sh itself.

# expect_status STATUS ARGUMENT...: of vmtest.sh, whose output is kept as that of "vmtest".
expect_status() {
	local status=0

	"$ROOT/selftests/vmtest.sh" -k "$GUEST_KERNEL" "${@:2}" &>"$WORK/vmtest.log" || status=$?
	expect "$status" -eq "$1"
}

test_a_command_gets_its_words_and_gives_its_status() {
	# shellcheck disable=SC2016
	local word='$HOME "two words" `id`'

	cd "$WORK" || return
	echo old >file
	# shellcheck disable=SC2016
	expect_status 42 -- sh -c 'cat file; echo "$0" >file; cat file >&2; exit 42' "$word"
	expect "$(output vmtest)" = old$'\n'"$word"
	expect "$(<file)" = old
}

test_a_panic_is_a_failure() {
	expect_status 125 -- sh -c 'echo c >/proc/sysrq-trigger'
	expect_match 'Kernel panic' "$(output vmtest)"
	expect_match 'the guest died' "$(output vmtest)"
}

test_a_hang_is_a_failure() {
	expect_status 125 -t 30 -- sh -c 'echo started; sleep infinity'
	expect_match '^started' "$(output vmtest)"
	expect_match 'still running after 30 s' "$(output vmtest)"
	expect -z "$(pgrep qemu)"
}

test_a_signal_ends_the_guest() {
	spawn vmtest here "$ROOT/selftests/vmtest.sh" -k "$GUEST_KERNEL"
	wait_for_output vmtest '^(ok|skip) '
	stop vmtest TERM
	expect -z "$(pgrep qemu)"
}
