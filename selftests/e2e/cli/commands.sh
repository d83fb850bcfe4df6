# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The command line, and up, down and run.
# slow under emulation
# one link: the commands, as root sees them

COMMANDS=(up down run check status stats top capture fault doctor)

# expect_status STATUS REGEX COMMAND...
expect_status() {
	local output status=0

	output=$("${@:3}" 2>&1) || status=$?
	expect "$status" -eq "$1"
	expect_match "$2" "$output"
}

test_every_command_has_help_that_fits_80_columns() {
	local command

	for command in "${COMMANDS[@]}"; do
		expect_match "^  $command " "$(xroce --help)"
		expect_status 0 "^Usage: xroce $command " xroce "$command" --help
		expect "$(xroce help "$command" | wc -L)" -le 80
	done
	expect_status 0 '^xroce [0-9]+\.[0-9]+\.[0-9]+$' xroce --version
	expect_status 2 '^Usage: ' xroce
}

test_a_mistake_exits_2_and_names_the_nearest_word() {
	expect_status 2 'Did you mean "status"' xroce stauts
	expect_status 2 'Did you mean "capture"' xroce cap
	expect_status 2 'Did you mean "--version"' xroce --verison
	expect_status 2 'Did you mean "--json"' xroce status --jsno
	expect_status 2 'Did you mean "--json"' xroce status -json
	expect_status 2 'Did you mean "--prometheus"' xroce stats --prom
	expect_status 2 'Did you mean "--no-trains"' xroce up eth0 --notrains
	expect_status 2 'Did you mean "duplicate"' xroce fault dupilcate
	expect_status 2 'Did you mean "--generic"' xroced eth0 --genric
	expect_status 2 'Did you mean "--quota"' xroced -qouta=ports=1 eth0
	expect_status 2 'quota needs a value' xroced eth0 --quota
	expect_status 2 'connections, ports' xroce up --quota port=3 eth0
	expect_status 2 'such as 4-7' xroce up --zero-copy-queues x eth0
	expect_status 2 'up needs IFACE' xroce up
	expect_status 2 'unexpected argument "b"' xroce down a b
	expect_status 2 '-w needs a value' xroce capture -w
	expect_status 2 'unknown command "\\x1b\[2J"' xroce $'\e[2J'
}

# expect_no_hint CHOICE COMMAND...
expect_no_hint() {
	local output

	output=$("${@:2}" 2>&1) && fail "${*:2} succeeded"
	[[ $output != *'Did you mean'* ]] || fail "a wrong hint: $output"
	expect_match "$1" "$output"
}

test_another_word_altogether_gets_the_choices_and_no_hint() {
	local word

	for word in start stop stat list '' x; do
		expect_no_hint 'up, down, run' xroce "$word"
	done
	expect_no_hint 'drop, corrupt' xroce fault explode
	expect_no_hint 'tx, rx, both' xroce fault drop --direction in
	expect_no_hint 'send_last' xroce fault drop --opcode nak
	expect_no_hint '--help, --version' xroce --json
	expect_no_hint '--json, --all, --host, --help' xroce status --verbose
	expect_no_hint '--json takes no value' xroce status --json=1
	expect_no_hint '--no-trains' xroce up --trains eth0
	expect_no_hint '--roce-v1' xroce up --roce-v2 eth0
	expect_no_hint '--generic' xroced --foreground eth0
	expect_no_hint 'connections, ports' xroced --quota cpu=1 eth0
}

test_doctor_hints_at_no_interface_that_it_would_refuse() {
	local word

	xroce_hosts
	for word in 192.0.2.1 fe80::1 eth1 xroce0p; do
		expect_no_hint "choices are lo, $NIC\\." on a xroce doctor "$word"
	done
	expect_status 1 'xroce doctor IFACE 192.0.2.1' on a xroce doctor 192.0.2.1
}

test_a_quota_that_fits_no_process_is_refused_with_the_least_that_works() {
	local name least quotas=()

	two_hosts
	share_build
	expect_status 2 'The least is memory=' on a xroce up --quota memory=1 "$NIC"
	expect_status 2 'The least is connections=' on a xroce up --quota connections=1 "$NIC"
	for name in connections ports memory qpns groups cm-ids reports; do
		least=$(on a xroce up --quota "$name=0" "$NIC" 2>&1 | sed -n 's/.*The least is .*=\(.*\)\./\1/p') || true
		expect_status 2 "The least is $name=$least" on a xroce up --quota "$name=$((least - 1))" "$NIC"
		quotas+=("$name=$least")
	done
	on a xroce up --quota "$(IFS=, && echo "${quotas[*]}")" "$NIC"
	on b xroce up "$NIC"
	run_clients_with as-user 1001 xroce run --
	rping_pair b a "$(ipv4 b)"
	on a as-user 1001 xroce status
}

test_the_manual_page_has_every_command_and_option() {
	local command option

	for command in "${COMMANDS[@]}"; do
		grep -q "^## $command" "$ROOT/docs/man/xroce.8.scd" || fail "no section for $command"
		for option in $(xroce "$command" --help | sed -n '/^Options:/,$p' | grep -oE ' --[a-z0-9-]+'); do
			grep -qF -- "*$option*" "$ROOT/docs/man/xroce.8.scd" || fail "no $option"
		done
	done
}

# completions WORD...: what bash offers for the last word of that line.
completions() {
	# shellcheck disable=SC2016
	on a bash -c 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
		_xroce "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"' \
		"$ROOT/packaging/completion.bash" xroce "$@"
}

test_completion_offers_commands_options_and_names() {
	xroce_hosts
	expect "$(completions st)" = 'status stats'
	expect "$(completions up --no)" = '--no-trains --no-stand-ins'
	expect "$(completions up '')" = "lo $NIC"
	expect "$(completions down '')" = "xroce0 $NIC"
	on a xroce down "$NIC"
	on a xroce up --name rxe0 "$NIC"
	expect "$(completions down '')" = "rxe0 $NIC"
	expect -z "$(completions up --name '')"
	expect "$(completions check --like '')" = 'connectx e810 bnxt rxe'
	expect "$(completions check --suppress leak)" = 'leak-at-close leak-at-exit'
	expect "$(completions fault d)" = 'drop duplicate delay'
	expect "$(completions fault drop --opcode cm_d)" = 'cm_dreq cm_drep'
}

test_without_a_daemon_each_command_says_how_to_start_one() {
	local command

	for command in 'run --direct true' status stats top 'capture -w /dev/null' 'fault list'; do
		# shellcheck disable=SC2086
		expect_status 1 'sudo xroce up IFACE' xroce $command
	done
}

test_what_needs_root_says_so() {
	local command

	xroce_hosts
	share_build
	expect_status 1 'already up.*every user' on a as-user 1000 xroce up "$NIC"
	for command in "down $NIC" 'run --direct true' 'capture -w x' 'fault drop' \
		'fault clear'; do
		# shellcheck disable=SC2086
		expect_status 1 'needs root.*sudo' on a as-user 1000 xroce $command
	done
}

test_up_names_the_device_and_keeps_none_of_the_callers_descriptors() {
	two_hosts
	expect "$(on a xroce up "$NIC" 2>&1 9>"$WORK/lock")" = "xroce0 is ready on $NIC, with MTU 1024.
It uses XDP, as root's devices on Ethernet do, and serves every user."
	local daemon
	daemon=$(on a xroce status --json | jq '.[0].daemon_pid')
	expect -z "$(find "/proc/$daemon/fd" -lname "$WORK/lock")"
	expect_status 1 'already' on a xroce up "$NIC"
	expect_status 1 nosuch0 on a xroce up nosuch0
}

test_down_takes_an_interface_or_a_device_and_waits_for_the_daemon() {
	local name

	two_hosts
	for name in "$NIC" xroce0; do
		on a xroce up "$NIC"
		on a xroce down "$name"
		expect -z "$(ip netns pids "$(namespace a)")"
	done
	expect_status 1 "$NIC" on a xroce down "$NIC"
}

test_a_dead_daemon_is_named_and_down_clears_up_after_it() {
	two_hosts
	spawn daemon a xroced "$NIC"
	wait_while_running daemon on a xroce status
	stop daemon
	expect_status 1 'daemon of xroce0 has died' on a xroce run true
	on a xroce down "$NIC"
	expect_status 1 'no daemon' on a xroce status
	expect "$(on a ip -json link show "$NIC" | jq '.[0].xdp')" = null
}

test_a_daemon_of_another_version_is_named_with_the_way_out() {
	local command

	two_hosts
	on a xroce up "$NIC"
	printf '0.0.1\0' | dd of="$(echo /run/xroce/*/xroce0.state)" conv=notrunc status=none
	spawn other a "$PROGRAMS/other_daemon"
	wait_for_output other ready
	for command in status 'run true' "up $NIC" "down $NIC"; do
		# shellcheck disable=SC2086
		expect_status 1 'is version 0.0.1' on a xroce $command
	done
	expect_status 1 "sudo kill ${PID[other]}" on a xroce status
	expect_match 'is version 0.0.1' \
		"$(on a env XROCE_LOG=debug LD_PRELOAD="$BUILD/libxroce.so" ibv_devinfo 2>&1 || true)"
	signal_daemon a TERM
}

test_run_passes_on_the_arguments_and_the_exit_status() {
	xroce_hosts
	expect "$(on a xroce run printf '%s|' --help -- 'a b' '')" = '--help|--|a b||'
	expect_status 42 '' verbs a sh -c 'exit 42'
	expect_status 127 'cannot run no-such-program' verbs a no-such-program
	expect_status 126 'Permission denied' verbs a /dev/null
	expect "$(on a xroce run --direct printenv XROCE_DIRECT)" = 1
}

test_run_keeps_the_callers_preload() {
	xroce_hosts
	local maps
	maps=$(on a env LD_PRELOAD=libmnl.so.0 xroce run cat /proc/self/maps)
	expect_match /libmnl "$maps"
	expect_match /libxroce.so "$maps"
}

test_run_works_for_a_program_built_with_address_sanitizer() {
	xroce_hosts
	cc -fsanitize=address -o "$WORK/program" -x c - -libverbs <<-'EOT'
		#include <infiniband/verbs.h>
		#include <stdio.h>
		#include <stdlib.h>
		int main(int argc, char **argv)
		{
			struct ibv_device **list = ibv_get_device_list(NULL);
			volatile char *byte = malloc(1);

			puts(ibv_get_device_name(list[0]));
			ibv_free_device_list(list);
			byte[argc - 1] = 0;
			free((void *)byte);
		}
	EOT
	expect_status 0 '^xroce0$' verbs a "$WORK/program"
	expect_status 9 heap-buffer-overflow on a env ASAN_OPTIONS=exitcode=9 xroce run "$WORK/program" x
}

test_run_finds_its_library_in_odd_places_or_says_why_not() {
	local folder

	xroce_hosts
	for folder in 'with space' with:colon; do
		mkdir "$WORK/$folder"
		cp "$BUILD"/{xroce,libxroce.so} "$WORK/$folder"
	done
	ln -s 'with space/xroce' "$WORK/link"
	expect_status 0 xroce0 on a "$WORK/link" run ibv_devices
	expect_status 1 'Move xroce to a folder without' on a "$WORK/with:colon/xroce" run ibv_devices
	rm "$WORK/with space/libxroce.so"
	expect_status 1 'cannot read .*libxroce.so' on a "$WORK/link" run ibv_devices
}

test_a_second_direct_process_is_told_who_has_the_queues() {
	xroce_hosts
	spawn first a xroce run --direct -- ibv_rc_pingpong -g 1
	wait_for_listener first
	expect_status 1 "ibv_rc_pingpong \(pid ${PID[first]}\) has the queues" on a xroce run --direct true
	expect_match 'ibv_rc_pingpong .*, direct$' "$(on a xroce status)"
}
