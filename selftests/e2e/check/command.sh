# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# `xroce check` itself: its options, its output and its exit status. check_sender speaks for the library.
# one link: a private network has its own
# slow under emulation
# shellcheck disable=SC2016

a_user() {
	add_host a
	use_socket_link
	PATH=$PROGRAMS:$PATH
}

# checked STATUS ARGUMENT...: leaves what it said in SAID, and its report in out.json.
checked() {
	local status=0

	SAID=$(on a xroce check --json "$WORK/out.json" "${@:2}" 2>&1) || status=$?
	((status == $1)) || fail "exit status $status, not $1:"$'\n'"$SAID"
}

reported() {
	jq -r "$1" "$WORK/out.json" | paste -sd ' '
}

# expect_rules 'RULE...' MESSAGE...: the findings that these messages lead to.
expect_rules() {
	on a xroce check --json "$WORK/out.json" -- check_sender "${@:2}" || true
	expect "$(reported .program_status)" -eq 0
	expect "$(reported '.findings[].rule')" = "$1"
}

# check
test_the_status_is_the_programs_or_else_says_whether_there_was_an_error() {
	a_user
	checked 0 true
	expect_match 'nothing used RDMA' "$SAID"
	expect_match 'found 0 errors, 0 notes\.$' "$SAID"
	checked 0 check_sender note cq-too-small text
	expect_match '^xroce: note: CQ too small for its queues \[cq-too-small\]$' "$SAID"
	checked 1 sh -c 'check_sender error bad-lkey text note no-receive text; true'
	expect_match '^ +bad-lkey +1 error$' "$SAID"
	[[ $SAID != *'falls back'* ]] || fail "it speaks of TCP beside an error: $SAID"
	expect "$(reported '.program_status, .errors, .notes')" = '0 1 1'
	checked 42 sh -c 'check_sender error bad-lkey text; exit 42'
	expect "$(reported .program_status)" = 42
	checked 127 /no-such-program
}

test_a_place_is_reported_once_for_all_processes() {
	a_user
	checked 1 sh -c 'for i in 1 2 3; do check_sender error bad-lkey here error bad-lkey there; done
		check_sender note bad-lkey level; check_sender error bad-rkey rule'
	expect "$(reported '.findings[].text')" = 'here there level rule'
	expect "$(grep -c '^xroce: error' <<<"$SAID")" -eq 3
}

test_a_child_that_still_runs_is_counted() {
	a_user
	mkfifo -m 666 "$WORK/sent"
	checked 1 sh -c 'check_sender provisional unacked-events 1 error bad-lkey text pause >"$0" 2>&1 &
		read -r line <"$0"; echo "child $!"' "$WORK/sent"
	expect "$(reported '[.findings[].rule] | sort[]')" = 'bad-lkey unacked-events'
	kill "$(sed -n 's/^child //p' <<<"$SAID")"
}

test_the_seed_and_the_adapter_reach_the_program_and_the_summary() {
	a_user
	checked 0 --seed 18446744073709551615 --like ' E810' printenv XROCE_SEED XROCE_LIKE
	expect "$(head -n 2 <<<"$SAID" | xargs)" = '18446744073709551615 e810'
	expect_match 'xroce check --seed 18446744073709551615 --like e810' "$SAID"
	expect "$(reported '.seed, .adapter')" = '18446744073709551615 e810'
	checked 0 printenv XROCE_SEED
	expect "$(reported '.seed, .adapter')" = "${SAID%%$'\n'*} null"
	expect "$(on a xroce run --private --like RXE --trace printenv XROCE_LIKE XROCE_TRACE | xargs)" = 'rxe -'
}

test_a_wrong_option_is_refused_before_the_program_runs() {
	local run=(echo ran)

	a_user
	expect_failure 'Did you mean "connectx"' on a xroce check --like conectx "${run[@]}"
	expect_failure 'Did you mean "bad-lkey"' on a xroce check --suppress bad-lkye:libuct "${run[@]}"
	expect_failure 'RULE, LIBRARY or RULE:LIBRARY' on a xroce check --suppress bad-lkey: "${run[@]}"
	expect_failure 'cannot read "/nowhere"' on a xroce check --suppressions /nowhere "${run[@]}"
	expect_failure 'Is a directory' on a xroce check --suppressions / "${run[@]}"
	expect_failure 'seed takes a number' on a xroce check --seed -1 "${run[@]}"
	expect_failure 'direct needs XDP' on a xroce check --direct "${run[@]}"
	expect_failure 'xroce check --help' on a xroce check --fault cut --seed x "${run[@]}"
	expect_failure 'trace= needs a value' on a xroce check --trace= "${run[@]}"
	expect_failure 'unknown option "--seed"' on a xroce run --seed 1 "${run[@]}"
	expect "$(on a xroce check --json /nowhere/out.json "${run[@]}" 2>&1 || true)" = \
		'xroce: cannot write "/nowhere/out.json": No such file or directory'
	expect_failure 'No space left' on a xroce check --json /dev/full true
}

test_json_without_its_file_does_not_overwrite_the_program() {
	add_host a
	cp /bin/true "$WORK/program"
	expect_failure 'is a program' on a xroce check --json "$WORK/program" argument
	cmp /bin/true "$WORK/program"
	expect_failure 'is an option' on a xroce check --json -- true
	expect "$(on a xroce check --json - true | jq .errors)" = 0
}

# unsuppressed OPTION...
unsuppressed() {
	on a xroce check --json "$WORK/out.json" "$@" -- sh -c 'for name in libuct.so.0 libuct_ib.so.0 libucts.so; do
		LIBRARY=/lib/$name check_sender error bad-lkey l:$name error bad-rkey r:$name; done' || true
	reported '.findings[] | select(.suppressed | not) | .text'
}

test_rules_and_libraries_can_be_suppressed() {
	a_user
	expect "$(unsuppressed --suppress BAD-LKEY)" = 'r:libuct.so.0 r:libuct_ib.so.0 r:libucts.so'
	expect "$(unsuppressed --suppress libuct)" = 'l:libucts.so r:libucts.so'
	expect "$(unsuppressed --suppress libuct.so --suppress bad-rkey)" = 'l:libuct_ib.so.0 l:libucts.so'
	expect "$(unsuppressed --suppress 'bad-lkey:*_ib*' --suppress bad-rkey:libuct)" = 'l:libuct.so.0 l:libucts.so r:libucts.so'
	expect -z "$(unsuppressed --suppress 'libuct*')"
	checked 0 --suppress bad-lkey check_sender error bad-lkey secret
	expect_match '0 errors, 0 notes, 1 suppressed' "$SAID"
	[[ $SAID != *secret* ]] || fail "$SAID"
}

test_a_file_of_suppressions_may_come_from_any_editor() {
	local text

	a_user
	for text in '# ours\nbad-rkey\n\nbad-lkey:libuct\n' '\xef\xbb\xbfbad-rkey\r\n\r\nbad-lkey:libuct\r\n' \
		' Bad-Rkey\t# why: so\n\tbad-lkey : LIBUCT ' '# ours\rbad-rkey\rbad-lkey:libuct\r'; do
		printf %b "$text" >"$WORK/list"
		expect "$(unsuppressed --suppressions "$WORK/list")" = l:libucts.so
	done
	printf 'bad-lkey\nleak-at-exti\n' >"$WORK/list"
	expect_failure 'list:2: unknown rule .* Did you mean "leak-at-exit"' on a xroce check --suppressions "$WORK/list" true
	echo bad-lkey | iconv -t UTF-16 >"$WORK/list"
	expect_failure 'not a text file in UTF-8' on a xroce check --suppressions "$WORK/list" true
}

test_a_provisional_finding_is_printed_during_the_hang_and_survives_sigterm() {
	a_user
	spawn check a xroce check --json "$WORK/out.json" -- \
		check_sender provisional wait-unarmed 1 provisional unacked-events 2 withdraw 1 pause
	wait_for_output check 'unacked-events'
	kill "${PID[check]}"
	exit_status check || expect $? -eq 143
	expect "$(reported '.program_status, .findings[].rule')" = '143 unacked-events'
	expect_rules wait-unarmed provisional wait-unarmed 1
}

test_what_a_process_says_stays_text() {
	a_user
	checked 1 env LIBRARY=$'/lib/\e]0;\xff' check_sender error bad-lkey $'"a"\e[2J\xff\nxroce: b'
	expect_match '^  "a"\\x1b\[2J\\xff$' "$SAID"
	expect_match '^  xroce: b$' "$SAID"
	[[ $SAID != *$'\e'* ]] || fail 'an escape got through'
	expect "$(reported '.findings[].text')" = $'"a"\e[2J\\xff xroce: b'
	mkfifo "$WORK/fifo"
	checked 1 env LIBRARY="$WORK/fifo" check_sender error bad-lkey text
	checked 1 check_sender noise 1000
	expect "$(reported .errors)" -gt 10
}

test_ends_that_disagree_are_named() {
	a_user
	expect_rules '' qp 1 rts dest=2,sq=0x1000005,rq=6 qp 2 rts dest=1,sq=6,rq=5
	expect_rules psn-mismatch qp 1 rtr dest=2 qp 1 rts dest=2,sq=5 gone 1 qp 2 rtr dest=1,rq=6
	expect_match 'sq_psn 5, .* QP 0x000002 .* rq_psn 6' "$(reported '.findings[].text')"
	expect "$(reported '.findings[].places[].frames[].address')" = '0x5 0xb'
	expect_rules mtu-mismatch qp 1 rts dest=2,mtu=4096 qp 2 rts dest=1
	expect_rules gid-mismatch qp 1 rts dest=2 qp 2 rts dest=1,sgid=2
	expect_rules type-mismatch qp 1 rts dest=2,type=3 qp 2 rts dest=1
	expect_rules type-mismatch qp 1 rts dest=2 qp 2 rts type=4
	expect_rules qpn-mismatch qp 1 rts dest=9
	expect_rules qpn-mismatch qp 1 rts dest=2 qp 2 rts dest=1 qp 3 rts dest=1
	expect_rules qpn-mismatch qp 1 rts dest=2 qp 2 rts dest=9
	checked 0 check_sender qp 1 rts dest=2,reads=4 qp 2 rts dest=1
	expect "$(reported '.findings[] | .rule, .level')" = 'read-depth-mismatch note'
}

test_legal_ways_to_connect_are_not_blamed() {
	local first=(qp 1 rts dest=2 qp 2 rts dest=1) again=(qp 1 reset qp 1 rts 'dest=2,sq=7,rq=8')

	a_user
	expect_rules '' qp 1 rts dest=1,sq=3,rq=3
	expect_rules '' qp 2 init gone 2 qp 1 rts dest=2
	expect_rules '' qp 1 rts dest=2,type=3,sq=5 qp 2 rts dest=1,type=3
	expect_rules '' qp 1 rts dest=2,type=9,sq=5 qp 2 rtr dest=1,type=10,rq=5
	expect_rules '' "${first[@]}" qp 1 rts dest=2,sq=5,network=1 qp 2 rts dest=1,rq=5,network=1
	# One end is set up again while the other has the old PSNs, or is heard before it.
	expect_rules '' "${first[@]}" "${again[@]}"
	expect_rules '' "${first[@]}" "${again[@]}" qp 2 reset qp 2 rts dest=1,sq=8,rq=7
	expect_rules psn-mismatch "${first[@]}" "${again[@]}" qp 2 reset qp 2 rts dest=1,sq=8
	expect_rules '' qp 1 rts dest=2 "${again[@]}" qp 2 rts dest=1
	# A QP goes on to another peer, which is ready before it.
	expect_rules '' "${first[@]}" qp 3 rts dest=1 qp 1 reset qp 1 rts dest=3
}

test_within_a_network_it_joins_a_host_and_blames_no_qp_that_it_cannot_see() {
	a_user
	join_network --hosts 2
	checked 0 --host 2 sh -c 'echo "is $XROCE_NETWORK $XROCE_HOST"; check_sender qp 1 rts dest=9'
	expect_match "^is $XROCE_NETWORK 2$" "$SAID"
	checked 1 --hosts 2 sh -c 'check_sender qp 1 rts dest=2,sq=1; xroce check --host 2 check_sender qp 2 rts dest=1'
	expect "$(reported '.findings[].rule')" = psn-mismatch
}

# build_mistake COMPILER OPTION...: a program whose library posts to a QP that is still in RESET.
build_mistake() {
	cat >"$WORK/post.c" <<-'EOF'
		#include <infiniband/verbs.h>
		static inline int post_one(struct ibv_qp *qp) {
			struct ibv_send_wr request = { .opcode = IBV_WR_SEND }, *bad;
			return !ibv_post_send(qp, &request, &bad);
		}
		int post(struct ibv_qp *qp) { return post_one(qp) * 2; }
	EOF
	cat >"$WORK/main.c" <<-'EOF'
		#include <infiniband/verbs.h>
		int post(struct ibv_qp *qp);
		int main(void) {
			struct ibv_context *device = ibv_open_device(*ibv_get_device_list(NULL));
			struct ibv_cq *cq = ibv_create_cq(device, 4, NULL, NULL, 0);
			struct ibv_qp_init_attr attr = { NULL, cq, cq, NULL, { 1, 1 }, IBV_QPT_RC };
			return post(ibv_create_qp(ibv_alloc_pd(device), &attr)) < 0;
		}
	EOF
	"$@" -shared -fPIC post.c -o libpost.so
	"$@" main.c -L. -lpost -Wl,-rpath,"$WORK" -libverbs -o mistake
	chmod a+rx libpost.so mistake
}

# The first error's call stack, as it was printed.
printed_stack() {
	checked 1 "$WORK/mistake"
	sed -n '/^xroce: error/,/^    process/ s/^    .*  //p' <<<"$SAID" | head -n "$1" | paste -sd ' '
}

test_a_finding_has_the_lines_of_the_programs_own_code() {
	local lines='post_one (post.c:4) post (post.c:6) main (main.c:7)' way

	a_user
	for way in 'cc -O0' 'cc -O2' 'cc -O2 -flto' "${CLANG:-clang} -O2"; do
		# shellcheck disable=SC2086
		build_mistake $way -g
		expect "$way: $(printed_stack 3)" = "$way: $lines"
	done
	expect "$(reported '.findings[0].places[0].frames[].file')" = "$WORK/post.c $WORK/post.c $WORK/main.c"
	checked 0 --suppress libpost "$WORK/mistake"
	checked 1 --suppress '*mistake' "$WORK/mistake"

	objcopy --only-keep-debug libpost.so post.debug
	objcopy --strip-all --add-gnu-debuglink=post.debug libpost.so
	expect "$(printed_stack 3)" = "$lines"
}

test_without_debug_information_it_has_names_or_else_addresses() {
	a_user
	build_mistake cc -O0
	expect_match '^post_one \(libpost.so\+0x[0-9a-f]+\) post \(.*\) main \(mistake\+0x' "$(printed_stack 3)"
	build_mistake cc -O2 -s
	expect_match '^post \(libpost.so\+0x[0-9a-f]+\) \?\? \(mistake\+0x' "$(printed_stack 2)"
	expect "$(reported '.findings[0].places[0].frames | length')" -eq 2
}

test_no_server_is_asked_for_debug_information() {
	a_user
	build_mistake cc -O2 -s
	mkdir -m 777 "$WORK/cache"
	export DEBUGINFOD_URLS=file://$WORK/server DEBUGINFOD_CACHE_PATH=$WORK/cache
	checked 1 sh -c 'printenv DEBUGINFOD_URLS; "$0"' "$WORK/mistake"
	expect_match "^file://" "$SAID"
	expect -z "$(ls "$WORK/cache")"
}

# The program makes mistakes on purpose, so the writing of findings is measured too.
test_verbs_fit_a_small_stack_under_check_and_a_trace() {
	a_user
	checked 1 --hosts 2 --trace="$WORK/t.json" --fault 'drop --opcode send_middle,write_middle,read_response --probability 0.5%' -- \
		sh -ec 'xroce run --host 2 -- stack_use 1 & stack_use 1 127.0.0.2; wait $!'
	[[ $(reported .program_status) == 0 ]] || fail "$SAID"
	expect_match '^ *[1-9][0-9]{3} ibv_post_send$' "$SAID"
	grep -E '^ *[0-9]+ ' <<<"$SAID"
}
