# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Programs that root starts with `xroce run` on sockets, and that become another user.
# slow under emulation
# one link: its tests bring their devices up in their own ways

roots_host() {
	share_build
	add_host a
}

test_a_server_that_detaches_and_gives_up_root_finds_the_device() {
	roots_host
	# The pause is longer than an idle device lasts.
	verbs a "$PROGRAMS/server_start" 1001 4 "$WORK/server.log"
	wait_until test -s "$WORK/server.log"
	expect "$(output server)" = 'server_start: listens as user 1001'
	TIME_LIMIT=10 wait_until has_no_daemon a
}

test_it_talks_to_roots_programs_through_shared_memory_and_rdma_cm() {
	roots_host
	spawn sleeper a xroce run -- sleep 100
	wait_for_output sleeper started
	run_servers_with xroce run -- as-user 1001
	serve server a ibv_rc_pingpong -g 1 -e -n 1000000000
	spawn client a xroce run -- ibv_rc_pingpong -g 1 -e -n 1000000000 127.0.0.1
	wait_until counter_is a sent_by_memory -gt 0
	stop client
	spawn listener a "${SERVER_RUN[@]}" rping -s -a 127.0.0.1 -C 3 -V
	wait_until status_is a '.cm_ids | length' 1
	verbs a rping -c -a 127.0.0.1 -C 3 -V
	finish listener
}

test_the_users_other_processes_stay_out() {
	local place preload

	roots_host
	preload=LD_PRELOAD=$WORK/build/libxroce.so
	on a xroce up lo
	expect_match xroce0 "$(verbs a as-user 1001 ibv_devices)"
	expect_failure 'No IB devices' on a as-user 1001 env "$preload" ibv_devinfo
	expect_failure 'No IB devices' on a as-user 1001 env "$preload" XROCE_PASS=1-1 ibv_devinfo
	place=$(on a xroce status --all --json | jq -r '.[0] | .folder + "/" + .name')
	expect "$(on a as-user 1001 "$PROGRAMS/other_user" ask "$place")" = 'query: refused, session: refused, cm: refused'
}

test_the_pass_is_not_shown_to_another_users_daemon() {
	local folder

	roots_host
	on a xroce up lo
	folder=$(on a xroce status --all --json | jq -r '.[0].folder')
	spawn other a as-user 1001 "$PROGRAMS/other_user" pose "${folder%/*}/1001/xroce0"
	wait_for_output other ready
	verbs a xroce status --all
	wait_for_output other came
	expect "$(output other | sort -u | xargs)" = 'a request came ready'
}

test_a_run_within_the_run_has_its_users_own_device() {
	roots_host
	verbs a as-user 1001 xroce run -- sh -c 'xroce fault drop && env' >"$WORK/inner.log" 2>&1
	expect "$(grep -c 'so started xroce0' "$WORK/inner.log")" -eq 2
	expect "$(grep -c ^XROCE_PASS= "$WORK/inner.log")" -eq 0
}
