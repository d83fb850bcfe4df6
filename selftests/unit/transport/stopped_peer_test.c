/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A requester whose peer is stopped, or that was stopped itself. */
#include "unit/support/pair.h"
#include "transport/stand_in.h"

#define TIMEOUT (UINT64_C(4096) << 14)

static void stand_in_for_b(struct pair *pair, bool as_rnr_nak, uint32_t expected, uint64_t duration)
{
	for (uint64_t passed = 0; passed < duration; passed += STAND_IN_PERIOD) {
		forge(&pair->b, stand_in_headers(ROCE_RC, as_rnr_nak, expected, 0), 0);
		run_for(pair, STAND_IN_PERIOD);
	}
}

static bool hold_b(struct fabric *fabric, const struct rx_packet *packet)
{
	(void)fabric;
	return !(packet->flags & IS_RESPONSE);
}

static void stopped_peer_uses_up_no_retry_of_either_kind(void **state)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	struct pair *pair = *state;

	pair->a.attr.retry_cnt = pair->a.attr.rnr_retry = 0;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		connect_qps(pair, IBV_QPT_RC);
		post_receive(&pair->b, 8);
		pair->fabric.intercept = hold_b;
		post(&pair->a, opcodes[i / 2], 8);
		stand_in_for_b(pair, i % 2, pair->b.qp->responder.expected, 60 * SECOND);
		expect_nothing(pair->a.send_cq);
		pair->fabric.intercept = NULL;
		run_until_idle(pair);

		expect_status(pair->a.send_cq, IBV_WC_SUCCESS);
		assert_true(pair->a.qp->requester.recovery.round_trip.smoothed < MILLISECOND);
	}
}

static void peer_may_be_stopped_in_the_middle_of_a_read(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	add_rule(pair, (struct rule){ DROPPED, ROCE_READ_RESPONSE_LAST, .count = 1 });
	post(&pair->a, IBV_WR_RDMA_READ, 10 * MTU);
	run_for(pair, 3 * LATENCY);
	pair->fabric.intercept = hold_b;
	stand_in_for_b(pair, true, pair->b.qp->responder.expected, 60 * SECOND);
	expect_nothing(pair->a.send_cq);
	pair->fabric.intercept = NULL;
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 10 * MTU);
	expect_bytes_from_peer(&pair->a, 10 * MTU);
}

static void stand_in_completes_nothing_and_one_of_another_connection_is_ignored(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	uint32_t first = pair->b.qp->responder.expected;

	pair->fabric.intercept = hold_b;
	post(&pair->a, IBV_WR_RDMA_WRITE, 8);
	stand_in_for_b(pair, true, first + 1, SECOND);
	expect_nothing(pair->a.send_cq);
	stand_in_for_b(pair, true, first + 2, 9 * TIMEOUT);

	expect_status(pair->a.send_cq, IBV_WC_RETRY_EXC_ERR);
}

static void own_pause_uses_up_no_retry(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.retry_cnt = 0;
	connect_qps(pair, IBV_QPT_RC);
	for (int i = 0; i < 3; i++) {
		drop_next(pair, ROCE_WRITE_ONLY);
		post(&pair->a, IBV_WR_RDMA_WRITE, 8);
		run_for(pair, LATENCY);
		fabric_advance(&pair->fabric, pair->fabric.now + 60 * SECOND);
		run_until_idle(pair);

		expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 8);
	}
	assert_int_equal(pair->a.counters->local_ack_timeout_err, 0);
}

static void own_pause_is_no_round_trip(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post(&pair->a, IBV_WR_RDMA_WRITE, 8);
	run_for(pair, LATENCY);
	fabric_advance(&pair->fabric, pair->fabric.now + 60 * SECOND);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 8);
	assert_true(pair->a.qp->requester.recovery.round_trip.smoothed < MILLISECOND);
}

static void process_that_is_always_late_still_notices_a_dead_peer(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	cut_link(pair);
	post(&pair->a, IBV_WR_RDMA_WRITE, 8);
	for (int i = 0; i < pair->a.attr.retry_cnt + 2; i++) {
		run_for(pair, LATENCY);
		fabric_advance(&pair->fabric, pair->fabric.now + SECOND);
	}

	expect_status(pair->a.send_cq, IBV_WC_RETRY_EXC_ERR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(stopped_peer_uses_up_no_retry_of_either_kind),
		pair_test(peer_may_be_stopped_in_the_middle_of_a_read),
		pair_test(stand_in_completes_nothing_and_one_of_another_connection_is_ignored),
		pair_test(own_pause_uses_up_no_retry),
		pair_test(own_pause_is_no_round_trip),
		pair_test(process_that_is_always_late_still_notices_a_dead_peer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
