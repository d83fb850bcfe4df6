# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=bash
# Each rule of `xroce check` catches a wrong program, and passes a right one that is much like it.
# The programs are the cases of programs/mistakes. SEED=N chooses other timings.
# one link: a private network has its own
# slow under emulation
# shellcheck disable=SC2016

a_user() {
	add_host a
	use_socket_link
	REPORT=$WORK/report.json
	CHECK=(xroce check --seed "${SEED:-1}" --json "$REPORT")
}

# run_case CASE wrong|right [OPTION...]: sets CASE and STATUS, and leaves the output as that of "case".
run_case() {
	local program=("$PROGRAMS/mistakes" "$1" "$2")

	[[ -z ${TWO_HOSTS:-} ]] || program=(sh -ec 'xroce run --host 2 -- "$@" & "$@" 127.0.0.2; wait $!' - "${program[@]}")
	echo "$*"
	CASE=$1 STATUS=0
	if [[ ${HANGS:-} && $2 == wrong ]]; then
		spawn case a "${CHECK[@]}" "${@:3}" -- "${program[@]}"
		wait_for_output case '^xroce: (error|note)'
		kill -TERM "${PID[case]}"
		exit_status case || STATUS=$?
	else
		on a "${CHECK[@]}" "${@:3}" -- "${program[@]}" &>"$WORK/case.log" || STATUS=$?
	fi
}

expect_report() {
	jq --exit-status ".program_status == 0 and ($1)" "$REPORT" >/dev/null || fail "the report does not satisfy: $1"
}

expect_outcome() {
	grep -qx "$1" "$WORK/case.log" || fail "the program did not end as $1"
}

# passes CASE [OPTION...]: the right variant has no finding, and comes to no harm.
passes() {
	run_case "$1" right "${@:2}"
	expect_report '.findings == []'
	expect_outcome unharmed
	expect "$STATUS" -eq 0
}

# catches error|note RULE CASE [OPTION...]: and nothing else, except the rule in ALSO.
# With HANGS set, the finding must come while the wrong variant hangs.
catches() {
	passes "${@:3}"
	run_case "$3" wrong "${@:4}"
	expect_report "any(.findings[]; .level == \"$1\" and .rule == \"$2\" and any(.places[0].frames[]; .function == \"$3\"))
		and all(.findings[]; .rule == \"$2\" or .rule == \"${ALSO:-}\")"
	expect "$STATUS" -eq "$([[ $1 == error ]] && echo 1 || echo 0)"
	[[ -z ${HANGS:-} ]] || expect_outcome hung
}

# plain_run_leaves harmed|unharmed CASE [OPTION...]: the wrong variant, without the checker.
plain_run_leaves() {
	expect "$(on a xroce run --private "${@:3}" -- "$PROGRAMS/mistakes" "$2" wrong)" = "$1"
}

# The wrong variant that has just run came to harm, and does not without the checker.
only_check_harms() {
	expect_outcome harmed
	plain_run_leaves unharmed "$CASE"
}

# harms CASE [OPTION...]: for a mistake that has no rule, and shows as wrong data.
harms() {
	passes "$@"
	run_case "$1" wrong "${@:2}"
	only_check_harms
}

test_every_rule_has_a_case_and_an_entry_in_the_docs() {
	local rules case

	rules=$(sed -n 's/^\tX([A-Z_]*, "\([a-z-]*\)".*/\1/p' "$ROOT/include/xroce/check_rules.h" | sort)
	expect "$(wc -l <<<"$rules")" -ge 25
	diff <(echo "$rules") <(sed -n 's/^| `\([a-z-]*\)`[a-z, ]* |.*/\1/p' "$ROOT/docs/rules.md" | sort)
	diff <(echo "$rules") <(grep -oP '^\t.*\bcatches (error|note) \K[a-z-]+' "${BASH_SOURCE[0]}" | sort -u)
	for case in $("$PROGRAMS/mistakes"); do
		grep -qw "$case" "${BASH_SOURCE[0]}" || fail "no test runs $case"
	done
}

# check
test_queues_that_fill_up() {
	a_user
	catches error unsignalled-overflow never_signalling
	expect_outcome unharmed
	catches error unsignalled-overflow never_signalling --like connectx
	expect_outcome harmed
	plain_run_leaves unharmed never_signalling
	plain_run_leaves harmed never_signalling --like connectx
	catches note send-queue-full posting_without_polling
	expect_outcome harmed
	ALSO=cq-overrun catches error cq-too-small signalling_more_than_the_cq_holds
	catches note cq-too-small sizing_a_cq_for_one_of_its_queues
	ALSO=cq-too-small catches error cq-overrun receiving_more_than_the_cq_holds
}

test_invalid_work_requests() {
	a_user
	catches error bad-request posting_before_rts
	catches error bad-request sending_too_much_inline
	catches error bad-request gathering_too_many_sges
	catches note zero-length-sge sending_an_empty_sge
}

test_buffers_that_change_too_early() {
	a_user
	ALSO=buffer-reused catches error buffer-changed changing_a_buffer_after_posting
	only_check_harms
	ALSO=buffer-reused catches error buffer-changed changing_a_buffer_that_is_not_inline
	catches note buffer-reused changing_a_buffer_that_the_peer_has
	catches error buffer-not-ready forwarding_an_unfinished_read
	only_check_harms
	catches note buffer-not-ready sending_from_a_posted_receive
	catches note buffer-not-ready clearing_a_buffer_after_posting_a_read
}

test_buffers_and_address_handles_that_go_too_early() {
	a_user
	catches error buffer-deregistered deregistering_during_a_write
	catches error buffer-deregistered deregistering_during_a_read
	catches note buffer-deregistered deregistering_a_buffer_that_the_peer_has
	catches error buffer-deregistered deregistering_a_posted_receive
	catches error buffer-unmapped unmapping_after_posting
	catches error buffer-unmapped unmapping_a_posted_receive
	catches note ah-destroyed destroying_an_address_handle_after_posting
	catches error ah-destroyed destroying_an_address_handle_after_posting --like e810
}

test_order_that_nothing_promises() {
	a_user
	catches error missing-fence writing_what_a_read_fetches
	only_check_harms
	catches error missing-fence overwriting_what_a_read_fetches
	only_check_harms
	catches note order-across-qps raising_a_flag_on_another_qp
	only_check_harms
}

test_requests_that_fail() {
	a_user
	catches error bad-lkey gathering_beyond_the_region
	catches error bad-lkey receiving_without_local_write
	catches error bad-rkey writing_with_ones_own_rkey
	catches error invalid-request writing_to_a_qp_that_forbids_it
	catches error invalid-request adding_to_a_misaligned_word
	ALSO=read-depth-mismatch catches error invalid-request reading_from_a_qp_that_serves_no_reads
	catches error receive-too-short sending_more_than_the_receive_holds
	catches error no-room-for-grh forgetting_the_grh
}

test_packets_that_are_dropped() {
	a_user
	catches error wrong-qkey sending_with_another_qkey
	catches note no-receive posting_a_receive_late
	catches note no-receive sending_on_ud_with_no_receive
	catches note no-receive sending_on_uc_with_no_receive
	catches error no-receive sending_with_no_receive_and_no_retries
	catches note not-ready writing_before_the_peer_is_ready
}

test_events_that_are_not_acknowledged() {
	a_user
	HANGS=1 catches error unacked-events destroying_a_cq_with_an_event
	HANGS=1 catches error unacked-events destroying_a_qp_with_an_event
	HANGS=1 catches error unacked-events destroying_an_srq_with_an_event
	HANGS=1 catches error unacked-events destroying_an_id_with_an_event
	catches error extra-acks acknowledging_too_many_events
}

test_waits_for_events_that_may_never_come() {
	a_user
	catches note no-poll-after-arm waiting_straight_after_arming
	catches error no-poll-after-arm waiting_straight_after_arming --like rxe
	passes arming_and_then_polling
	passes arming_and_then_polling --like rxe
	HANGS=1 catches note wait-unarmed waiting_without_arming
}

test_objects_that_are_gone() {
	a_user
	catches error use-after-destroy posting_to_a_destroyed_qp
	expect_outcome harmed
	catches error use-after-destroy registering_in_a_destroyed_pd
	catches error use-after-destroy binding_a_destroyed_id
	catches error double-destroy deregistering_twice
	expect_outcome harmed
	catches error double-destroy destroying_an_id_twice
	catches error double-destroy acknowledging_a_cm_event_twice
	catches error use-after-fork posting_in_a_forked_child
}

test_objects_that_stay() {
	a_user
	catches error destroy-in-use destroying_a_cq_before_its_qp
	expect_report '.findings[0].text | contains("used by 1 other object.")'
	catches note id-before-qp destroying_an_id_before_its_qp
	catches error leak-at-close closing_a_device_that_has_a_pd
	catches note leak-at-exit exiting_with_a_pd
}

test_calls_that_are_refused() {
	a_user
	catches error bad-transition skipping_init
	catches error bad-transition leaving_out_an_attribute
	catches error bad-address addressing_by_lid
	catches error bad-address fixing_the_gid_index
	catches error mtu-too-large fixing_the_mtu --like e810
	catches note refused-call allowing_remote_write_without_local_write
}

test_ends_that_disagree() {
	a_user
	catches error psn-mismatch starting_at_another_psn
	TWO_HOSTS=1 catches error psn-mismatch swapping_the_psns --hosts 2
	catches error qpn-mismatch connecting_to_another_qpn
	catches error gid-mismatch connecting_to_another_gid --hosts 2
	catches error type-mismatch connecting_rc_to_uc
	catches error mtu-mismatch choosing_another_mtu
	catches note read-depth-mismatch asking_for_more_reads_than_the_peer_serves
}

test_what_an_adapter_would_refuse() {
	a_user
	catches error adapter-limit fixing_the_number_of_sges --like e810
	catches error adapter-limit fixing_the_inline_size --like e810
	catches error adapter-lacks counting_on_uc --like e810
	catches error adapter-lacks counting_on_atomics --like e810
	catches note memlock-limit registering_more_than_may_be_locked
	expect_outcome unharmed
	catches error memlock-limit registering_more_than_may_be_locked --like connectx
	expect_outcome harmed
}

test_undefined_fields_are_reported_or_poisoned() {
	a_user
	catches note undefined-field asking_a_failed_completion_for_its_length
	catches error undefined-field reading_a_field_that_was_not_asked_for
	harms trusting_the_opcode_of_a_failed_completion
	harms trusting_the_length_of_a_failed_completion
	harms trusting_an_absent_immediate
	harms trusting_the_service_level
	harms trusting_the_start_of_the_grh
}

test_incoming_data_is_poisoned_until_its_completion_is_polled() {
	a_user
	harms using_a_read_before_its_completion
	harms using_a_receive_before_its_completion
}

test_poison_spares_bytes_that_the_program_may_read() {
	a_user
	passes sharing_a_buffer_between_receives
	passes reposting_a_buffer_before_polling
	passes keeping_bytes_beyond_the_message
	passes keeping_the_bytes_of_an_unused_receive
	passes keeping_the_bytes_of_a_receive_for_an_immediate
	passes learning_of_a_read_from_a_later_completion
}

test_a_failed_or_reset_qp_gives_its_buffers_back() {
	a_user
	passes taking_buffers_back_by_flushing
	passes taking_buffers_back_by_resetting
}

test_the_last_byte_is_last_unless_the_adapter_relaxes_the_order() {
	a_user
	harms spinning_on_a_relaxed_region --like connectx
	run_case spinning_on_a_relaxed_region wrong
	expect_outcome unharmed
}

test_memory_grows_only_with_what_is_live() {
	a_user
	passes posting_a_million_requests
	passes creating_and_destroying
}

test_every_byte_arrives_whatever_the_seed() {
	local seed=${SEED:-1} options

	a_user
	for options in '--atomics --windows -T 2' '--wr --srq' --rnr --xrc --uc --ud; do
		# shellcheck disable=SC2086
		on a xroce check --seed $((seed++)) -- "$PROGRAMS/bytecheck" --both -n 10 -s 100000 -S $seed $options 127.0.0.1
	done
}

test_unusual_programs_that_are_right() {
	a_user
	passes reading_after_an_ignored_overrun
	passes adding_to_a_word_that_was_just_sent
	passes polling_once_after_the_last_wqe
	passes reading_while_a_write_is_unpolled
	passes reading_into_bytes_that_another_region_sends
	passes doing_without_an_srq --like e810
	passes reusing_a_qp_after_its_next_peer_has_connected
	run_case arming_long_before_the_completion_that_matters right --like rxe
	expect_report '.errors == 0'
}

test_a_trace_alone_leaves_the_send_queue_as_it_is() {
	a_user
	plain_run_leaves unharmed polling_late_for_every_other_request --trace="$WORK/trace"
	plain_run_leaves harmed polling_late_for_every_other_request --like rxe
}

test_busy_threads_come_to_no_harm() {
	a_user
	on a "${CHECK[@]}" --suppress leak-at-close -- "$PROGRAMS/threads"
}

test_the_workload_has_no_error_even_with_loss() {
	a_user
	on a "${CHECK[@]}" --hosts 2 --fault 'drop --opcode ack --probability 1%' -- "$PROGRAMS/workload" --seed "${SEED:-1}" \
		--operations 50000 --stops 0 --timeout 16 'xroce run --host 1 --' 'xroce run --host 2 --'
}
