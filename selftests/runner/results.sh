# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Counts and prints what became of each test.

SKIP_STATUS=77
passed=0 failed=0 skipped=0
failures=()
verbose=''

record_skip() {
	echo "skip $1: $2"
	skipped=$((skipped + 1))
}

record_failure() {
	failures+=("$1")
	failed=$((failed + 1))
}

# count_cases NAME LOG: a test that prints TAP lines counts once for each. cmocka gives a skip no
# reason, so the line printed before it stands in.
count_cases() {
	local name=$1 line previous=''

	while IFS= read -r line; do
		if [[ $line != ok\ * && $line != not\ ok\ * ]]; then
			:
		elif [[ $line =~ ^(not\ )?ok\ [0-9]+\ #\ SKIP\ (.*) ]]; then
			record_skip "$name/${BASH_REMATCH[2]}" "$previous"
		elif [[ $line =~ ^ok\ [0-9]+\ -\ (.*)\ #\ SKIP\ (.*) ]]; then
			record_skip "$name/${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
		elif [[ $line =~ ^not\ ok\ [0-9]+\ -\ (.*) ]]; then
			record_failure "$name/${BASH_REMATCH[1]}"
		elif [[ $line =~ ^ok\ [0-9]+\ -\  ]]; then
			passed=$((passed + 1))
		fi
		previous=$line
	done <"$2"
}

# record_result NAME STATUS LOG TIMES
record_result() {
	local name=$1 status=$2 log=$3 times=$4
	local failed_before=$failed counted_before=$((passed + failed + skipped))

	if ((status == SKIP_STATUS)); then
		record_skip "$name" "$(sed -n 's/^SKIP: //p' "$log")"
		return
	fi
	count_cases "$name" "$log"
	((status == 0 || failed > failed_before)) || record_failure "$name"
	((passed + failed + skipped > counted_before)) || passed=$((passed + 1))

	if ((failed > failed_before)); then
		echo "FAIL $name ($times, exit status $status)"
	else
		echo "ok   $name ($times)"
		[[ $verbose ]] || return 0
	fi
	sed 's/^/     | /' "$log"
}

summarize() {
	((failed == 0)) || printf 'failed: %s\n' "${failures[@]}"
	echo "$passed passed, $failed failed, $skipped skipped in $SECONDS s"
	((failed == 0))
}
