/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Loss, duplicates, timeouts and RNR. */
#include "unit/support/pair.h"

#define TIMEOUT(exponent) (UINT64_C(4096) << (exponent))

static void one_loss_costs_one_retransmission(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	add_rule(pair, (struct rule){ DROPPED, ROCE_WRITE_MIDDLE, .skip = 10, .count = 1 });
	post(&pair->a, IBV_WR_RDMA_WRITE, 500 * MTU);

	assert_true(run_until_idle(pair) < 2 * MILLISECOND);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 500 * MTU);
	expect_bytes_from_peer(&pair->b, 500 * MTU);
	assert_int_equal(pair->a.counters->retransmitted_pkts, 1);
	assert_int_equal(pair->a.counters->rcvd_seq_err, 1);
}

static void one_lost_read_response_costs_one_more(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	add_rule(pair, (struct rule){ DROPPED, ROCE_READ_RESPONSE_MIDDLE, .skip = 10, .count = 1 });
	post(&pair->a, IBV_WR_RDMA_READ, 500 * MTU);

	assert_true(run_until_idle(pair) < 2 * MILLISECOND);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 500 * MTU);
	expect_bytes_from_peer(&pair->a, 500 * MTU);
	assert_int_equal(pair->b.counters->sent_pkts, 501);
}

static void lost_last_packet_or_ack_is_repaired_before_the_timeout(void **state)
{
	static const uint8_t opcodes[] = { ROCE_SEND_LAST, ROCE_ACK };
	struct pair *pair = *state;

	pair->a.attr.retry_cnt = 0;
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		connect_qps(pair, IBV_QPT_RC);
		drop_next(pair, opcodes[i]);
		post_receive(&pair->b, 3 * MTU);
		post_receive(&pair->b, 3 * MTU);
		post(&pair->a, IBV_WR_SEND, 3 * MTU);
		run_until_idle(pair);

		expect_completion(pair->a.send_cq, IBV_WC_SEND, 3 * MTU);
		expect_completion(pair->b.recv_cq, IBV_WC_RECV, 3 * MTU);
		expect_nothing(pair->b.recv_cq);
		assert_int_equal(pair->a.counters->local_ack_timeout_err, 0);
	}
}

static void lost_nak_is_repaired_before_the_timeout(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	drop_next(pair, ROCE_WRITE_MIDDLE);
	drop_next(pair, ROCE_ACK);
	post(&pair->a, IBV_WR_RDMA_WRITE, 5 * MTU);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 5 * MTU);
	assert_int_equal(pair->a.counters->local_ack_timeout_err, 0);
}

static void silence_fails_only_after_every_retry_has_had_its_whole_timeout(void **state)
{
	static const uint8_t cases[][2] = { { 1, 0 }, { 8, 7 }, { 14, 0 }, { 14, 7 }, { 20, 2 } };
	struct pair *pair = *state;

	cut_link(pair);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t timeout = TIMEOUT(pair->a.attr.timeout = cases[i][0]);
		uint32_t tries = (pair->a.attr.retry_cnt = cases[i][1]) + 1;

		connect_qps(pair, IBV_QPT_RC);
		post(&pair->a, IBV_WR_SEND, 1);

		/* The specification allows four times the timeout, and a floor. */
		assert_in_range(run_until_idle(pair), tries * timeout,
				tries * MAX(4 * timeout, 100 * MILLISECOND));
		expect_status(pair->a.send_cq, IBV_WC_RETRY_EXC_ERR);
		assert_int_equal(pair->a.counters->local_ack_timeout_err, tries);
		assert_int_equal(pair->a.counters->sent_pkts,
				 tries + pair->a.counters->loss_probes);
	}
}

/* As behind a queue that hundreds of senders keep full. */
static void packet_that_is_lost_twice_for_each_retry_gets_through(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	uint32_t tries = pair->a.attr.retry_cnt + 1;

	add_rule(pair, (struct rule){ DROPPED, ROCE_WRITE_ONLY, .count = 2 * tries });
	post(&pair->a, IBV_WR_RDMA_WRITE, 1);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 1);
}

static void progress_gives_the_retries_back(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.retry_cnt = 1;
	connect_qps(pair, IBV_QPT_RC);
	for (int i = 0; i < 3; i++) {
		cut_link(pair);
		post(&pair->a, IBV_WR_RDMA_WRITE, 1);
		run_for(pair, LATENCY);
		run_for(pair,
			pair->a.qp->requester.recovery.timeout_at - pair->fabric.now - LATENCY);
		pair->rule_count = 0;
		run_until_idle(pair);
		expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 1);
	}
	assert_true(pair->a.counters->local_ack_timeout_err > 1);
}

static void timeout_0_outlasts_any_outage(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.timeout = pair->a.attr.retry_cnt = 0;
	connect_qps(pair, IBV_QPT_RC);
	cut_link(pair);
	post(&pair->a, IBV_WR_RDMA_WRITE, 10 * MTU);
	run_for(pair, 3600 * SECOND);
	pair->rule_count = 0;
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 10 * MTU);
}

static void link_without_room_delays_packets_and_loses_none(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post(&pair->a, IBV_WR_RDMA_READ, 10 * MTU);
	post(&pair->a, IBV_WR_RDMA_WRITE, 0);
	for (int i = 0; i < 20; i++) {
		pair->a.host->room = pair->b.host->room = 1;
		run_for(pair, LATENCY);
	}

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 10 * MTU);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 0);
	assert_int_equal(pair->a.counters->retransmitted_pkts, 0);
}

static void late_copy_of_a_write_is_not_carried_out(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	add_rule(pair, (struct rule){ DUPLICATED, ROCE_WRITE_ONLY, .count = 1 });
	post(&pair->a, IBV_WR_RDMA_WRITE, 8);
	run_for(pair, 2 * LATENCY);
	memcpy(pair->b.memory, pair->b.original, 8);
	run_until_idle(pair);

	expect_untouched(&pair->b);
	assert_int_equal(pair->b.counters->duplicate_request, 1);
	assert_int_equal(pair->a.send_cq->count, 1);
}

static void repeated_atomic_gets_its_first_result(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	uint64_t *results = (uint64_t *)pair->a.memory, *word = (uint64_t *)pair->b.memory;

	*word = 0;
	drop_next(pair, ROCE_ATOMIC_ACK);
	for (int i = 0; i < 3; i++) {
		struct ibv_send_wr wr = request(&pair->a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

		wr.sg_list->addr += 8 * i;
		submit(&pair->a, wr);
	}
	run_until_idle(pair);

	assert_int_equal(*word, 3);
	assert_memory_equal(results, ((uint64_t[]){ 0, 1, 2 }), 24);
	assert_int_equal(pair->b.counters->duplicate_request, 1);
}

static void repeated_read_cannot_take_over_an_atomics_reply(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct headers headers = { ROCE_FETCH_ADD, .rkey = pair->b.region->key.value,
				   .dma_length = 2 * MTU, .address = (uintptr_t)pair->b.memory };

	forge(&pair->a, headers, 0);
	headers.opcode = ROCE_READ_REQUEST;
	headers.psn--;
	forge(&pair->a, headers, 0);
	run_until_idle(pair);

	assert_int_equal(pair->b.counters->sent_pkts, 1);
	assert_int_equal(nth_sent(pair, ROCE_ATOMIC_ACK, 0)->headers.psn, 0);
}

/* Soft-RoCE would complete the READ on that ACK, without its data. */
static void duplicate_write_is_not_acknowledged_with_a_reads_psn(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	add_rule(pair, (struct rule){ DUPLICATED, ROCE_WRITE_ONLY, .count = 1 });
	post(&pair->a, IBV_WR_RDMA_WRITE, 8);
	post(&pair->a, IBV_WR_RDMA_READ, 8);
	run_until_idle(pair);

	assert_int_equal(nth_sent(pair, ROCE_ACK, count_sent(pair, ROCE_ACK) - 1)->headers.psn, 0);
}

static void retried_read_may_go_on_with_first_or_with_middle(void **state)
{
	static const uint8_t sequels[] = { ROCE_READ_RESPONSE_FIRST, ROCE_READ_RESPONSE_MIDDLE };
	struct pair *pair = *state;

	add_rule(pair, (struct rule){ DROPPED, ROCE_READ_REQUEST, .count = UNLIMITED });
	for (size_t i = 0; i < ARRAY_SIZE(sequels); i++) {
		connect_qps(pair, IBV_QPT_RC);
		post(&pair->a, IBV_WR_RDMA_READ, 3 * MTU);
		forge(&pair->b, (struct headers){ .opcode = ROCE_READ_RESPONSE_FIRST }, MTU);
		run_for(pair, TIMEOUT(14));

		const struct headers *retry =
			&nth_sent(pair, ANY_OPCODE, pair->fabric.sent - 1)->headers;

		assert_int_equal(retry->psn, 1);
		assert_int_equal(retry->address, (uintptr_t)pair->b.memory + MTU);
		assert_int_equal(retry->dma_length, 2 * MTU);

		forge(&pair->b, (struct headers){ sequels[i], .psn = 1 }, MTU);
		forge(&pair->b, (struct headers){ ROCE_READ_RESPONSE_LAST, .psn = 2 }, MTU);
		run_until_idle(pair);
		expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 3 * MTU);
		assert_memory_equal(pair->a.memory + 2 * MTU, pair->b.memory, MTU);
	}
}

static void ack_beyond_a_read_does_not_complete_it(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	drop_next(pair, ROCE_READ_RESPONSE_ONLY);
	post(&pair->a, IBV_WR_RDMA_READ, 8);
	post(&pair->a, IBV_WR_RDMA_WRITE, 0);
	run_for(pair, 2 * LATENCY);
	expect_nothing(pair->a.send_cq);

	run_until_idle(pair);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 8);
	expect_bytes_from_peer(&pair->a, 8);
	assert_int_equal(pair->a.counters->implied_nak_seq_err, 1);
}

static void psn_of_32_bits_is_masked_and_wraps_under_loss(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.sq_psn = 0xabfffffb;
	for (int read = 0; read < 2; read++) {
		connect_qps(pair, IBV_QPT_RC);
		widen_window(&pair->a);
		memcpy(pair->b.memory, pair->b.original, MEMORY_SIZE);
		add_rule(pair, (struct rule){ DROPPED, ANY_OPCODE, .skip = 4, .count = 3 });
		post(&pair->a, read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 20 * MTU);
		run_until_idle(pair);

		expect_status(pair->a.send_cq, IBV_WC_SUCCESS);
		expect_bytes_from_peer(read ? &pair->a : &pair->b, 20 * MTU);
	}
	assert_int_equal(nth_sent(pair, ANY_OPCODE, 4)->headers.psn, 0xffffff);
	assert_int_equal(nth_sent(pair, ANY_OPCODE, 5)->headers.psn, 0);
}

static void rnr_waits_as_long_as_the_code_says(void **state)
{
	static const uint32_t microseconds[][2] = { { 0, 655360 },  { 1, 10 },	   { 2, 20 },
						    { 3, 30 },	    { 12, 640 },   { 13, 960 },
						    { 30, 327680 }, { 31, 491520 } };
	struct pair *pair = *state;

	pair->a.attr.rnr_retry = 1;
	for (size_t i = 0; i < ARRAY_SIZE(microseconds); i++) {
		uint64_t least = microseconds[i][1] * MICROSECOND + 4 * LATENCY;

		pair->b.attr.min_rnr_timer = microseconds[i][0];
		connect_qps(pair, IBV_QPT_RC);
		post(&pair->a, IBV_WR_SEND, 1);

		assert_in_range(run_until_idle(pair), least, least + (1 << TIMER_TICK_SHIFT));
		expect_status(pair->a.send_cq, IBV_WC_RNR_RETRY_EXC_ERR);
		assert_int_equal(pair->a.counters->sent_pkts, 2);
	}
}

static void rnr_retry_0_fails_at_once_and_spares_the_receiver(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.rnr_retry = 0;
	connect_qps(pair, IBV_QPT_RC);
	post(&pair->a, IBV_WR_SEND, 1);

	assert_int_equal(run_until_idle(pair), 2 * LATENCY);
	expect_status(pair->a.send_cq, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(pair->b.qp->state, IBV_QPS_RTS);
}

static void duplicate_after_an_rnr_nak_gets_an_ack(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	add_rule(pair, (struct rule){ DUPLICATED, ROCE_WRITE_ONLY, .count = 1 });
	post(&pair->a, IBV_WR_RDMA_WRITE, 1);
	post(&pair->a, IBV_WR_SEND, 1);
	run_for(pair, 10 * LATENCY);

	assert_int_equal(nth_sent(pair, ROCE_ACK, 0)->headers.syndrome, SYNDROME_RNR | 12);
	assert_int_equal(nth_sent(pair, ROCE_ACK, 1)->headers.syndrome, SYNDROME_ACK);
}

static void rnr_retry_7_waits_for_ever(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.retry_cnt = 0;
	connect_qps(pair, IBV_QPT_RC);
	post(&pair->a, IBV_WR_RDMA_WRITE_WITH_IMM, 3 * MTU);
	post(&pair->a, IBV_WR_SEND, 2 * MTU);
	run_for(pair, SECOND);
	assert_true(pair->a.counters->rcvd_rnr_err > 1000);
	expect_nothing(pair->a.send_cq);

	post_receive(&pair->b, 0);
	post_receive(&pair->b, 2 * MTU);
	run_until_idle(pair);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV_RDMA_WITH_IMM, 3 * MTU);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV, 2 * MTU);
	expect_bytes_from_peer(&pair->b, 3 * MTU);
}

static void forge_empty_write(struct pair *pair, uint32_t psn)
{
	forge(&pair->a, (struct headers){ ROCE_WRITE_ONLY, .ack_request = true, .psn = psn }, 0);
	run_until_idle(pair);
}

static uint32_t count_sequence_naks(const struct pair *pair, uint32_t psn)
{
	uint32_t count = 0;

	for (const struct sent_packet *sent = pair->log; sent < pair->log + pair->fabric.sent;
	     sent++)
		count += sent->headers.syndrome == NAK_SEQUENCE && sent->headers.psn == psn;
	return count;
}

/* An adapter spends a retry on each sequence NAK that brings no progress. */
static void duplicates_on_the_way_to_a_second_gap_get_no_further_nak(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	for (uint32_t psn = 1; psn < 310; psn++)
		if (psn != 300)
			forge_empty_write(pair, psn);
	for (uint32_t psn = 0; psn < 300; psn++)
		forge_empty_write(pair, psn);
	forge_empty_write(pair, 301);

	assert_int_equal(count_sequence_naks(pair, 0), 1);
	assert_int_equal(count_sequence_naks(pair, 300), 1);
	forge_empty_write(pair, 300);
	assert_int_equal(pair->b.counters->rx_write_requests, 310);
}

static void peer_that_starts_over_gets_the_nak_once_more(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	for (int round = 0; round < 4; round++)
		for (uint32_t psn = 0; psn < 20; psn++)
			if (psn != 10)
				forge_empty_write(pair, psn);

	assert_int_equal(count_sequence_naks(pair, 10), 2);
}

static void waiting_for_probes_does_not_make_an_unmeasured_path_seem_longer(NO_STATE)
{
	struct round_trip trip = { 0 };

	round_trip_bounded(&trip, 25 * MILLISECOND);
	for (int i = 0; i < 100; i++)
		round_trip_bounded(&trip, round_trip_patience(&trip) + MILLISECOND);
	assert_in_range(round_trip_patience(&trip), 25 * MILLISECOND, 50 * MILLISECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waiting_for_probes_does_not_make_an_unmeasured_path_seem_longer),
		pair_test(one_loss_costs_one_retransmission),
		pair_test(one_lost_read_response_costs_one_more),
		pair_test(lost_last_packet_or_ack_is_repaired_before_the_timeout),
		pair_test(lost_nak_is_repaired_before_the_timeout),
		pair_test(silence_fails_only_after_every_retry_has_had_its_whole_timeout),
		pair_test(packet_that_is_lost_twice_for_each_retry_gets_through),
		pair_test(progress_gives_the_retries_back),
		pair_test(timeout_0_outlasts_any_outage),
		pair_test(link_without_room_delays_packets_and_loses_none),
		pair_test(late_copy_of_a_write_is_not_carried_out),
		pair_test(repeated_atomic_gets_its_first_result),
		pair_test(repeated_read_cannot_take_over_an_atomics_reply),
		pair_test(duplicate_write_is_not_acknowledged_with_a_reads_psn),
		pair_test(retried_read_may_go_on_with_first_or_with_middle),
		pair_test(ack_beyond_a_read_does_not_complete_it),
		pair_test(psn_of_32_bits_is_masked_and_wraps_under_loss),
		pair_test(rnr_waits_as_long_as_the_code_says),
		pair_test(rnr_retry_0_fails_at_once_and_spares_the_receiver),
		pair_test(duplicate_after_an_rnr_nak_gets_an_ack),
		pair_test(rnr_retry_7_waits_for_ever),
		pair_test(duplicates_on_the_way_to_a_second_gap_get_no_further_nak),
		pair_test(peer_that_starts_over_gets_the_nak_once_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
