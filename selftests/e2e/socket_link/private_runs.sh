# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# The runs that wait for their program: signals, the exit status, their end and their summary.
# one link: a private network has its own
# slow under emulation
# shellcheck disable=SC2016

a_user() {
	add_host a
	use_socket_link
}

nothing_is_left() {
	[[ -z $(ip netns pids "$(namespace a)") && -z $(on a ss -Hxua) ]]
}

# check
test_the_exit_status_is_the_programs_and_nothing_outlasts_it() {
	local status=0

	a_user
	on a xroce run --private -- sh -c 'exit 42' || status=$?
	expect "$status" -eq 42
	nothing_is_left
	expect "$(on a python3 -c 'import subprocess as s; print(s.call("xroce run --private -- sh -c".split() + ["kill -USR1 $$"]))')" -eq -10
	on a xroce run --private -- /no-such-program || status=$?
	expect "$status" -eq 127
	expect "$(echo typed | on a xroce run --hosts 2 -- cat)" = typed
	nothing_is_left
}

test_the_program_starts_as_it_would_without_the_network() {
	local show=(sh -c 'grep -E "^Sig(Blk|Ign)" /proc/self/status; ulimit -n; ls /proc/self/fd')
	local caller=(env --ignore-signal=HUP --block-signal=USR2 prlimit --nofile=200:4000)

	add_host a
	expect "$(on a "${caller[@]}" xroce run --private --summary -- "${show[@]}")" = "$(on a "${caller[@]}" "${show[@]}")"
	on a env --ignore-signal=CHLD xroce run --private -- grep -E '^SigIgn:.*1....$' /proc/self/status
}

test_signals_reach_the_program() {
	local signal

	a_user
	spawn run a xroce run --private -- bash -c \
		'for s in HUP USR1; do trap "echo got $s" $s; done; trap "exit 3" TERM; echo ready; while :; do sleep 0.05; done'
	wait_for_output run ready
	for signal in HUP USR1; do
		kill -s $signal "${PID[run]}"
		wait_for_output run "got $signal"
	done
	kill "${PID[run]}"
	exit_status run || expect $? -eq 3
	expect "$(output run | grep -c got)" -eq 2
}

start_busy_run() {
	spawn run a setsid xroce run --hosts 2 -- sh -c \
		'(setsid xroce run --host 2 -- rping -s &); until xroce status | grep listens; do sleep 0.1; done
		rping -c -a 127.0.0.2 -v & sleep 1000'
	wait_for_output run rdma-ping-9
}

test_kill_9_leaves_nothing() {
	a_user
	start_busy_run
	stop run KILL
	wait_until nothing_is_left
	start_busy_run
	kill -KILL -- "-${PID[run]}"
	wait_until nothing_is_left
}

test_the_run_stops_and_continues_with_its_program() {
	a_user
	spawn run a xroce run --private -- sh -c 'kill -STOP $$; echo continued'
	wait_until has_halted "${PID[run]}"
	kill -CONT "${PID[run]}"
	finish run
	expect "$(output run)" = continued
}

# at_a_terminal SCRIPT: types Ctrl-C once it says "ready", and prints what it has said.
at_a_terminal() {
	: >"$WORK/terminal.log"
	# shellcheck disable=SC2094
	{ wait_until grep -q ready "$WORK/terminal.log" && printf '\3' && wait_until grep -q over "$WORK/terminal.log"; } |
		on a env --default-signal=INT script -qec "exec xroce run --private -- $1" /dev/null >"$WORK/terminal.log"
	output terminal
}

test_ctrl_c_arrives_once_even_in_another_process_group() {
	local way

	add_host a
	cat >"$WORK/counter" <<-'EOF'
		import os, signal, sys
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
		if sys.argv[1] == 'apart':
		    os.setpgid(0, 0)
		print('ready', flush=True)
		signal.sigwait([signal.SIGINT])
		print('over', signal.sigtimedwait([signal.SIGINT], 0.5))
	EOF
	for way in along apart; do
		expect_match 'over None' "$(at_a_terminal "python3 $WORK/counter $way")"
	done
}

test_the_network_lasts_as_long_as_a_descendant() {
	a_user
	mkfifo -m 666 "$WORK/go"
	expect "$(on a xroce run --private -- sh -c "(read go <$WORK/go; ibv_devices >$WORK/seen) >/dev/null 2>&1 & echo done")" = 'done'
	echo >"$WORK/go"
	wait_until nothing_is_left
	expect_match xroce0 "$(cat "$WORK/seen")"
}

test_a_run_works_as_a_containers_first_process() {
	add_host a
	expect_match xroce1 "$(on a unshare --pid --fork --mount-proc xroce run --devices 2 -- ibv_devices)"
	on a unshare --pid --fork --mount-proc xroce run --private -- sh -c 'kill $$' || expect $? -eq 143
	expect_match xroce0 "$(on a unshare --pid --fork sh -c 'xroce run --private -- sh -c "(sleep 0.3; ibv_devices) &" | cat')"
}

test_roots_programs_keep_the_network_as_another_user() {
	add_host a
	share_build
	expect_match PORT_ACTIVE "$(on a xroce run --private -- nobody ibv_devinfo)"
}

test_a_summary_says_when_nothing_used_rdma() {
	a_user
	expect_match 'nothing used RDMA: no program opened' "$(on a xroce run --private --summary -- true 2>&1)"
	expect_match 'nothing used RDMA: a device was opened' "$(on a xroce run --private --summary -- ibv_devinfo 2>&1 >/dev/null)"
	expect "$(on a xroce run --private --summary -- xroce run --summary -- ibv_devinfo 2>&1 | grep -c 'was opened')" -eq 2
}

test_a_summary_names_failed_qps_and_counts_killed_programs() {
	a_user
	on a xroce run --hosts 2 --summary --fault 'complete rem_op_err --host 2 --opcode write --skip 9' -- sh -c \
		'xroce run --host 2 -- rping -s -S 1000 & until xroce status | grep listens; do sleep 0.1; done
		rping -c -a 127.0.0.2 -S 1000; kill -9 $!; true' &>"$WORK/run.log"
	expect_match 'RDMA sent (19|2.)\..kB and received (19|2.)\..kB' "$(output run)"
	expect_match 'QP 0x.{6} of rping \(pid [0-9]+, host 2\): .*a fault rule chose its status' "$(output run)"
	expect_match '^ +1 +10 +1 +complete REM_OP_ERR --host 2 --direction tx --opcode write' "$(output run)"
}

# summary_on_shared_devices: it counts the run's own traffic, and no other.
summary_on_shared_devices() {
	rping_pair a b "$(ipv4 a)"
	run_clients_with xroce run --summary --
	pair a b ibv_rc_pingpong -g 1 -n 100 -s 1000
	expect_match 'RDMA sent 1[01].kB and received 1[01].kB' "$(output client)"
}

test_a_summary_works_on_xdp() {
	needs_xdp
	xroce_hosts
	summary_on_shared_devices
}

test_a_summary_works_on_the_automatic_device() {
	two_hosts
	use_socket_link
	start_xroce
	summary_on_shared_devices
	on b xroce down xroce0
	expect_match 'started xroce0' "$(on b xroce run --summary -- true 2>&1)"
}
