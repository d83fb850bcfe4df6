# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The runner itself, on a tree of made-up tests, and the filters of the test programs.
# one link: it uses no device
# slow under emulation

# made_up_tests: its input becomes the only test file of a copy of the runner, $RUN.
made_up_tests() {
	mkdir -p "$WORK/tree"/{scripts,selftests/e2e/subject}
	cp -r "$ROOT"/selftests/{run,runner,lib} "$WORK/tree/selftests"
	cp "$ROOT/scripts/releases" "$WORK/tree/scripts"
	cat >"$WORK/tree/selftests/e2e/subject/made_up.sh"
	RUN=$WORK/tree/selftests/run
	export MEETING=$WORK/meeting
	mkdir "$MEETING"
}

test_tests_run_side_by_side_and_each_keeps_its_output_together() {
	local output

	made_up_tests <<-'EOF'
		meet() {
			echo "$1 comes" && touch "$MEETING/$1"
			wait_until test -e "$MEETING/$2"
			echo "$1 goes" && touch "$MEETING/$1-gone"
		}
		# alone: it is first in the file
		test_last() { ls "$MEETING"/{one,two}-gone >/dev/null; }
		test_one() { meet one two; }
		test_two() { meet two one; }
	EOF
	output=$("$RUN" -v -j 3 e2e/)
	expect_match '^3 passed, 0 failed, 0 skipped' "$output"
	expect "$(grep -oE '\b(one|two)\b' <<<"$output" | uniq | wc -l)" -eq 2
}

test_a_failure_or_a_timeout_fails_the_run() {
	made_up_tests <<-'EOF'
		test_fails() { false; }
		# timeout: 1
		test_hangs() { sleep 1000; }
		test_skips() { skip 'for a reason'; }
	EOF
	expect_failure '^0 passed, 1 failed, 1 skipped' "$RUN" 'e2e/.*/(fails|skips)'
	expect_failure 'timed out after 1 s' env TIME_SCALE=1 "$RUN" e2e/.*/hangs
}

test_a_run_can_be_limited_to_a_mark_and_a_time() {
	made_up_tests <<-'EOF'
		# one link: there is none

		# vmtest
		test_one() { sleep 1; }
		test_two() { false; }
		# vmtest
		test_three() { true; }
	EOF
	expect "$("$RUN" -j 1 -t 1 -m vmtest | cut -d '(' -f 1 | grep made_up)" = 'ok   e2e/subject/made_up/one '
	expect "$("$RUN" -l -m vmtest | xargs)" = 'e2e/subject/made_up/one e2e/subject/made_up/three'
}

test_an_interrupt_ends_every_test() {
	made_up_tests <<-'EOF'
		test_waits() { touch "$MEETING/started" && sleep 1000; }
	EOF
	spawn run here env --default-signal=INT setsid "$RUN" e2e/
	wait_while_running run test -e "$MEETING/started"
	kill -INT -- "-${PID[run]}"
	! exit_status run || fail 'it ended with status 0'
	expect -z "$(pgrep -fx 'sleep 1000')"
}

test_check_needs_no_root_and_skips_where_user_namespaces_are_forbidden() {
	local run

	share_build
	nobody unshare --user true || skip 'user namespaces are forbidden here'
	made_up_tests <<-'EOF'
		# check
		test_sees_no_interface() { expect "$(ip -oneline link | grep -c outer)" -eq 0; }
	EOF
	ip link add outer type veth
	run=(env BUILD="$WORK/build" "$RUN" -c)
	expect_match '^1 passed, 0 failed, 0 skipped' "$(nobody "${run[@]}")"
	expect_match '^skip .*this user cannot make them: unshare' \
		"$(nobody unshare --map-current-user --keep-caps sh -ec \
			'echo 0 >/proc/sys/user/max_user_namespaces; exec nobody "$@"' - "${run[@]}")"
}

test_a_filter_that_matches_no_test_fails() {
	expect_failure "no test matches 'nothing_at_all'" "$ROOT/selftests/run" -l unit/ nothing_at_all
	expect_failure "no test matches 'nothing\*'" "$PROGRAMS/verbs_api" 'nothing*'
	expect_failure 'no story' "$PROGRAMS/cm_cases" 192.0.2.1 nothing
	expect_failure "no case called 'nothing'" "$PROGRAMS/stopped_server" nothing
}
