# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# `xroce run --trace`, as text and as a timeline.
# one link: a private network has its own
# slow under emulation
# shellcheck disable=SC2016

LINE_START='^[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6} \[[0-9]+(/[0-9]+)?\] '
QP='QP 0x[0-9a-f]{6}'

a_user() {
	add_host a
	use_socket_link
}

# trace FILE COMMAND...
trace() {
	on a xroce run --private --trace="$1" -- "${@:2}"
}

# trace_pair FILE SERVER CLIENT: the server runs on host 2, and the client once it listens.
trace_pair() {
	on a xroce run --hosts 2 --trace="$1" -- sh -ec "cd /
		xroce run --host 2 -- $2 &
		until xroce status | grep -q listens || ss -Hltn | grep -q .; do sleep 0.05; done
		$3
		wait \$!" >"$WORK/pair.log"
}

# expect_lines FILE REGEX...
expect_lines() {
	local regex

	for regex in "${@:2}"; do
		grep -qE -- "$LINE_START$regex" "$1" || fail "no line matches '$regex' in:"$'\n'"$(head -n 150 "$1")"
	done
}

# events FILTER: what the filter makes of the array of events in t.json.
events() {
	jq -cr ".traceEvents | $1" t.json
}

# count CONDITION
count() {
	events "map(select($1)) | length"
}

# check
test_calls_and_completions_are_decoded() {
	a_user
	trace_pair t.txt 'ibv_rc_pingpong -g 1 -n 3 -r 4 -e' 'ibv_rc_pingpong -g 1 -n 3 -r 4 -e 127.0.0.2'
	expect "$(grep -cvE "$LINE_START" t.txt)" -eq 0
	expect_lines t.txt \
		'\+\+\+ ibv_rc_pingpong on host 2 \+\+\+$' \
		'ibv_open_device\(device=xroce0\) = context xroce0 <[0-9]+\.[0-9]{6}>$' \
		'ibv_query_gid\(context xroce0, port_num=1, index=1\) = 0, gid=::ffff:127\.0\.0\.2 ' \
		'ibv_query_port\(context xroce0, port_num=1\) = 0, attr=\{state=ACTIVE,' \
		'ibv_reg_mr\(PD [0-9]+, addr=0x[0-9a-f]+, length=4096, access=LOCAL_WRITE\) = region .*rkey=0x' \
		"ibv_create_qp\(PD [0-9]+, attr=\{qp_type=RC, .*send_cq=CQ [0-9]+, .* = $QP, cap=\{" \
		"ibv_modify_qp\($QP, attr=\{qp_state=INIT, qp_access_flags=0, pkey_index=0, port_num=1\}, mask=STATE\|ACCESS_FLAGS\|PKEY_INDEX\|PORT\) = 0 " \
		"ibv_modify_qp\($QP, attr=\{qp_state=RTR, path_mtu=1024, .*dgid=::ffff:127\.0\.0\.1," \
		"ibv_post_send\($QP, wr=\[\{wr_id=0x2, opcode=SEND, send_flags=SIGNALED, sg_list=\[\{addr=0x[0-9a-f]+, length=4096, lkey=0x[0-9a-f]+\}\]\}\]\) = 0 " \
		'ibv_get_cq_event\(completion channel [0-9]+\) <unfinished \.\.\.>$' \
		'<\.\.\. ibv_get_cq_event resumed> = 0, cq=CQ [0-9]+ ?' \
		"ibv_destroy_qp\($QP\) = 0 "
	expect "$(grep -c 'completion on CQ .*status=SUCCESS, .*opcode=RECV, byte_len=4096' t.txt)" -eq 6
	expect "$(grep -c 'ibv_post_send' t.txt)" -eq 6
}

test_connection_events_are_decoded() {
	a_user
	trace_pair t.txt 'rping -s -a 127.0.0.2 -C 2' 'rping -c -a 127.0.0.2 -C 2'
	expect_lines t.txt \
		'rdma_create_id\(rdma_cm channel [0-9]+, context=0x[0-9a-f]+, ps=TCP\) = 0, id=rdma_cm id 0x' \
		'rdma_resolve_addr\(.*src_addr=NULL, dst_addr=127\.0\.0\.2:7174, timeout_ms=2000\) = 0 ' \
		"rdma_create_qp\(.* = 0, qp=$QP," \
		'<\.\.\. rdma_get_cm_event resumed> = 0, event=\{event=CONNECT_REQUEST, .*listen_id=.*initiator_depth=1,' \
		'rdma_ack_cm_event\(rdma_cm event ESTABLISHED\) = 0 ' \
		'ibv_post_send.*opcode=RDMA_READ, .*remote_addr=0x[0-9a-f]+, rkey=0x'
}

test_a_refusal_gives_errno_and_the_reason_on_standard_error() {
	a_user
	on a xroce run --private --trace -- "$PROGRAMS/traced" refusals 2>t.txt
	expect_lines t.txt \
		'ibv_post_send\(.*sg_list=\[0x10 \(unreadable\), .*\.\.\. 996 more\]' \
		'<\.\.\. ibv_post_send resumed> = 22 EINVAL \(.+\) <' \
		'ibv_destroy_cq\(CQ [0-9]+\) = 16 EBUSY' \
		'ibv_query_gid\(context xroce0, port_num=9, index=0\) = -1 EINVAL \(.*port.*\) <' \
		'ibv_create_cq\(context xroce0, cqe=-1, .*\) = NULL EINVAL \(.+\) <'
}

test_a_call_that_hangs_is_shown_and_empty_reads_are_not() {
	local file

	a_user
	for file in t.txt t.json; do
		spawn run a xroce run --private --trace=$file -- "$PROGRAMS/traced" events
		wait_while_running run grep -qs 'ibv_destroy_cq.*1 event is not acknowledged' $file
		stop run TERM
	done
	expect "$(grep -c ibv_get_async_event t.txt)" -eq 2
	expect_lines t.txt "<\.\.\. ibv_get_async_event resumed> = 0, event=\{event_type=SQ_DRAINED, qp=$QP\}"
	expect "$(events 'map(select(.cat == "event").name)')" = '["CQ event","SQ_DRAINED event"]'
	expect "$(events 'map(select(.name == "ibv_destroy_cq").ph)')" = '["B"]'
}

test_long_lists_are_cut_and_each_request_has_a_slice() {
	a_user
	trace t.txt "$PROGRAMS/traced" lists
	expect_lines t.txt 'ibv_post_send.*wr_id=0x8, [^{]*\}, \.\.\. 12 more\]\) = 0 '
	trace t.json "$PROGRAMS/traced" lists
	expect "$(count '.ph == "b" and (.name | endswith("RDMA_WRITE")) and (.args.result | contains("wr_id=0x14,"))')" -eq 20
	expect "$(events 'map(select(.ph == "b" and (.name | endswith("RECV"))).args[])')" = \
		'["{wr_id=0xdead, length=0}","no completion"]'
}

# check
test_a_timeline_has_each_request_of_each_process() {
	local run='ib_write_bw -n 200 -s 4096 -Q 10 -F'

	a_user
	trace_pair t.json "$run" "$run 127.0.0.2"
	expect "$(events 'map(select(.name == "process_name").args.name) | sort')" = \
		'["ib_write_bw on host 1","ib_write_bw on host 2"]'
	expect "$(count '.ph == "b" and (.name | endswith("RDMA_WRITE")) and (.args.request | contains("length=4096"))')" -eq 200
	expect "$(count '.name == "RDMA_WRITE completion"')" -eq 20
	expect "$(count '.ph == "X" and .name == "ibv_modify_qp" and .dur > 0 and (.args.arguments | contains("=RTR"))')" -eq 2
	expect "$(events 'all([.pid, .tid, .ts] | all(type == "number"))')" = true
	expect "$(events 'map(select(.cat == "request")) | group_by([.pid, .id2.local]) |
		all(map(.ph) == ["b", "e"] and .[0].name == .[1].name and .[0].ts < .[1].ts)')" = true
}

test_threads_and_forks_lose_no_call() {
	a_user
	on a xroce run --private --trace -- "$PROGRAMS/traced" threads 2>&1 | cat >t.txt
	expect "$(grep -cE "${LINE_START}ibv_fork_init\(\) = 0 <[0-9.]+>$" t.txt)" -eq 4000
	expect "$(grep -cF '+++ traced' t.txt)" -eq 2
	trace t.json "$PROGRAMS/traced" threads
	expect "$(events 'map(select(.name == "ibv_fork_init")) | [group_by(.pid)[] | group_by(.tid)[] | length]')" = \
		'[500,500,500,500,500,500,500,500]'
}

test_a_program_may_close_all_descriptors() {
	a_user
	trace t.json "$PROGRAMS/traced" closes
	expect "$(count '.name == "ibv_fork_init"')" -eq 1
}

test_a_killed_process_leaves_its_events_and_valid_json() {
	a_user
	trace t.json sh -c 'printf "\t{\"ph\":\"X\",\"na" >>t.json; "$0" crashes; printf "\t{\"ph" >>t.json' "$PROGRAMS/traced"
	expect "$(events '.[0].name')" = process_name
	expect "$(count '.name == "RDMA_WRITE completion"')" -eq 1
}

test_a_process_that_outlives_the_run_leaves_the_timeline_alone() {
	a_user
	trace t.json ibv_devices
	cp t.json finished
	on a xroce run --private -- env XROCE_TRACE="$PWD/t.json" ibv_devices
	cmp t.json finished
}

test_a_programs_name_stays_text() {
	local name=$'a"b\\c\n\xff\xc3\xa9'

	a_user
	cp "$PROGRAMS/traced" "$name"
	trace t.json "./$name" lists
	expect "$(events '.[0].args.name')" = 'a"b\c\x0a\xff'$'\xc3\xa9'' on host 1'
}

test_a_file_that_cannot_be_written_is_named() {
	a_user
	expect_failure 'cannot write the trace to /no/such/t.json: No such file' trace /no/such/t.json true
	expect_match 'cannot write the trace: No space left' "$(trace /dev/full ibv_devices 2>&1)"
}

test_the_cleanup_handlers_of_a_cancelled_call_are_traced_and_checked() {
	local verb

	a_user
	expect_failure 'ibv_destroy_cq fails with .*: the CQ is still used by 1 other object\.' \
		on a xroce check --trace=t.txt -- "$PROGRAMS/traced" cancels
	for verb in ibv_get_cq_event ibv_get_async_event rdma_get_cm_event; do
		expect_lines t.txt "<\.\.\. $verb resumed> = \? \(did not return\) <"
	done
	expect "$(grep -c 'ibv_destroy_cq(CQ [0-9]*) = 16 EBUSY' t.txt)" -eq 3
	trace t.json "$PROGRAMS/traced" cancels
	expect "$(events 'map(select(.cat == "call" and .tid != .pid).ph) | add')" = BEXBEXBEX
}

test_the_cleanup_handlers_of_a_cancelled_call_log_under_their_own_names() {
	a_user
	expect "$(on a env XROCE_LOG=debug xroce run -- "$PROGRAMS/traced" cancels 2>&1 |
		grep -c ': ibv_destroy_cq: .*still used')" -eq 3
}

test_the_trace_goes_on_after_a_jump_out_of_a_call() {
	a_user
	trace t.txt "$PROGRAMS/traced" jumps
	expect_lines t.txt '<\.\.\. ibv_ack_async_event resumed> = \? \(did not return\) <' 'ibv_fork_init\(\) = 0 '
}
