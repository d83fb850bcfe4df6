# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Assertions and waiting.

SKIP_STATUS=77

fail() {
	local frame

	echo "FAILED: $*" >&2
	for ((frame = 1; frame < ${#FUNCNAME[@]} - 1; frame++)); do
		echo "  in ${FUNCNAME[frame]}, from ${BASH_SOURCE[frame + 1]##*/}:${BASH_LINENO[frame]}" >&2
	done
	exit 1
}

skip() {
	echo "SKIP: $*"
	exit "$SKIP_STATUS"
}

# kernel_lacks WHAT: a guest is booted to have these things, so there it is a failure.
kernel_lacks() {
	[[ -z ${VMTEST:-} ]] || fail "the guest's kernel lacks $*"
	skip "this kernel lacks $*"
}

linux_is_at_least() {
	printf '%s\n' "$1" "$(uname -r)" | sort --version-sort --check=quiet
}

OLDEST_FOR_XDP=6.6

kernel_allows_xdp() {
	linux_is_at_least "$OLDEST_FOR_XDP"
}

needs_xdp() {
	kernel_allows_xdp || skip "XDP needs Linux $OLDEST_FOR_XDP"
}

# slow WHY: skips the test unless XROCE_SLOW_TESTS is set.
slow() {
	[[ ${XROCE_SLOW_TESTS:-} ]] || skip "$*: set XROCE_SLOW_TESTS=1"
}

needs_free_gib() {
	(($(awk '/^MemAvailable/ { print $2 }' /proc/meminfo) > $1 << 20)) || skip "needs $1 GiB of free memory"
}

# For one test. The line "# slow under emulation" does the same for a whole file.
slow_under_emulation() {
	[[ ${VMTEST:-} != emulated ]] || slow 'slow under emulation'
}

# needs_real_speed WHY: for what the engine does only for a program that is quick enough.
needs_real_speed() {
	[[ ${VMTEST:-} != emulated ]] || skip "under emulation $*"
}

# expect VALUE OPERATOR VALUE, with the operators of test(1).
expect() {
	test "$@" || fail "expected: $*"
}

# expect_match REGEX TEXT
expect_match() {
	grep -qE -- "$1" <<<"$2" || fail "no line matches '$1' in:"$'\n'"$2"
}

# expect_failure REGEX COMMAND...: the command fails, not by a timeout, and its output matches.
expect_failure() {
	local output status=0

	output=$("${@:2}" 2>&1) || status=$?
	((status != 0 && status != 124)) || fail "exit status $status from: ${*:2}"$'\n'"$output"
	expect_match "$1" "$output"
}

# wait_until COMMAND...: retries it for TIME_LIMIT seconds, 30 unless set.
wait_until() {
	local deadline=$((SECONDS + ${TIME_LIMIT:-30} * TIME_SCALE))

	until "$@"; do
		((SECONDS < deadline)) || fail "gave up waiting for: $*"
		sleep "$((20 * TIME_SCALE))e-3"
	done
}
