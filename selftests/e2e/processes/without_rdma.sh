# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# A program that uses no RDMA does not notice `xroce run`, and sanitizers judge the others rightly.
# slow under emulation

# The sanitizers of GCC 12 cannot lay out their memory under wide address randomisation.
sanitized() {
	verbs a setarch --addr-no-randomize "$@"
}

# build_freed_buffer SANITIZERS
build_freed_buffer() {
	compile freed_buffer "-fsanitize=$1" -fno-sanitize-recover=all \
		"$ROOT"/selftests/programs/{freed_buffer,common/{queue_pair,side_socket}}.c -libverbs
}

# instructions LAUNCHER...: of /bin/true.
instructions() {
	"$@" valgrind --tool=callgrind --callgrind-out-file=/dev/null /bin/true 2>&1 |
		sed -n 's/.*Collected : //p'
}

# Scripts run it to learn its version.
test_the_c_library_runs_as_a_program() {
	xroce_hosts
	expect_match '^GNU C Library' "$(verbs a "$(cc -print-file-name=libc.so.6)")"
}

# both links
test_a_program_sees_the_same_of_itself() {
	xroce_hosts
	on a "$PROGRAMS/bystander" >"$WORK/plain"
	verbs a "$PROGRAMS/bystander" >"$WORK/loaded"
	diff "$WORK/plain" "$WORK/loaded"
	expect_match '^wait\(.*works' "$(<"$WORK/loaded")"
}

test_starting_takes_at_most_ten_times_the_instructions_of_true() {
	local plain loaded

	command -v valgrind >/dev/null || skip 'valgrind is not installed'
	xroce_hosts
	plain=$(instructions on a env -i PATH="$PATH")
	loaded=$(instructions on a env -i PATH="$PATH" xroce run --)
	echo "$loaded instructions, against $plain"
	expect "$loaded" -gt "$plain"
	expect "$loaded" -le $((10 * plain))
}

# both links
test_wrappers_take_little_stack() {
	xroce_hosts
	install -d -m 777 "$WORK/empty"
	verbs a "$PROGRAMS/wrapper_stack" "$WORK/empty"
}

test_a_test_may_set_asan_options_itself() {
	cc -fsanitize=address -x c -o "$WORK/overflow" - <<-EOF
		#include <stdlib.h>
		int main(int argc, char **argv) { char *byte = malloc(1); byte[argc - 1] = 0; free(byte); }
	EOF
	xroce_hosts
	sanitized env ASAN_OPTIONS=detect_leaks=0 "$WORK/overflow"
	sanitized env -u ASAN_OPTIONS "$WORK/overflow"
	expect_failure heap-buffer-overflow sanitized env ASAN_OPTIONS=detect_leaks=0 "$WORK/overflow" far
}

# expect_report CLIENT_HOST REQUEST client|server READ|WRITE
expect_report() {
	start_pair a "$1" env ASAN_OPTIONS=symbolize=0 setarch --addr-no-randomize "$WORK/freed_buffer" "$2" "$3"
	! exit_status "$3" || fail "the $3 ended well"
	expect_match 'AddressSanitizer: heap-use-after-free' "$(output "$3")"
	expect_match "^$4 of size" "$(output "$3")"
	stop_all
}

expect_no_report() {
	local host request

	for host in a b; do
		for request in send write read; do
			pair a "$host" setarch --addr-no-randomize "$WORK/freed_buffer" "$request" none
		done
	done
}

# both links
test_asan_reports_buffers_that_were_freed() {
	local host

	build_freed_buffer address
	xroce_hosts
	for host in b a; do
		expect_report "$host" send client READ
		expect_report "$host" send server WRITE
		expect_report "$host" write server WRITE
		expect_report "$host" read client WRITE
		expect_report "$host" read server READ
	done
}

test_sanitizers_report_nothing_in_a_correct_program() {
	xroce_hosts
	build_freed_buffer address,undefined
	expect_no_report
	build_freed_buffer thread
	expect_no_report
}
