/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How QPs share the network, and their engine. */
#include "unit/support/pair.h"

static void ecn_marks_are_answered_by_one_cnp_that_shrinks_the_window(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	widen_window(&pair->a);
	add_rule(pair, (struct rule){ MARKED, ROCE_WRITE_MIDDLE, .count = 5 });
	post(&pair->a, IBV_WR_RDMA_WRITE, 1000 * MTU);

	uint64_t marked = run_until_idle(pair);

	assert_int_equal(pair->b.counters->np_ecn_marked_roce_packets, 5);
	assert_int_equal(count_sent(pair, ROCE_CNP), 1);
	assert_int_equal(pair->a.counters->rp_cnp_handled, 1);
	assert_true(pair->a.qp->stats->window < WIDE_WINDOW);

	widen_window(&connect_qps(pair, IBV_QPT_RC)->a);
	post(&pair->a, IBV_WR_RDMA_WRITE, 1000 * MTU);
	assert_true(run_until_idle(pair) < marked / 2);
}

static void marked_read_responses_slow_the_reader(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	widen_window(&pair->a);
	add_rule(pair, (struct rule){ MARKED, ROCE_READ_RESPONSE_MIDDLE, .count = UNLIMITED });
	post(&pair->a, IBV_WR_RDMA_READ, 1000 * MTU);
	run_until_idle(pair);

	expect_bytes_from_peer(&pair->a, 1000 * MTU);
	assert_true(pair->a.qp->stats->window < WIDE_WINDOW);
}

static void cnp_pauses_a_sender_that_has_no_window(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UC);

	forge(&pair->b, (struct headers){ .opcode = ROCE_CNP }, 0);
	run_for(pair, LATENCY);
	post(&pair->a, IBV_WR_RDMA_WRITE, 1);
	run_for(pair, LATENCY);
	assert_int_equal(pair->a.counters->sent_pkts, 0);

	run_until_idle(pair);
	expect_bytes_from_peer(&pair->b, 1);
}

static void loss_shrinks_the_window(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	widen_window(&pair->a);
	drop_next(pair, ROCE_WRITE_FIRST);
	post(&pair->a, IBV_WR_RDMA_WRITE, 10 * MTU);
	run_until_idle(pair);

	assert_in_range(pair->a.qp->stats->window, 4, WIDE_WINDOW - 1);
}

static void sender_stops_at_its_window(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	cut_link(pair);
	post(&pair->a, IBV_WR_RDMA_WRITE, MEMORY_SIZE);
	run_for(pair, 10 * LATENCY);

	assert_int_equal(pair->fabric.sent, WINDOW_INITIAL);
}

static void links_window_holds_for_every_packet(void **state)
{
	static const uint32_t windows[] = { 48, 100, 1000 };
	struct pair *pair = *state;
	struct engine *engine = &pair->a.host->engine;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(windows); i++) {
		bool reads = i % 2;
		uint32_t most = 0;

		engine->window = windows[i / 2];
		for (int j = 0; j < 10; j++) {
			connect_qps(pair, IBV_QPT_RC);
			post(&pair->a, reads && j % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			     MEMORY_SIZE);
		}
		do {
			run_for(pair, LATENCY);
			most = MAX(most, engine->in_flight);
		} while (fabric_deadline(&pair->fabric) != NEVER);

		assert_in_range(most, engine->window / 2,
				MAX(engine->window, reads ? READ_PART_PACKETS : 0));
		assert_int_equal(pair->a.host->counters.sent_msgs, 10 * (i + 1));
		assert_int_equal(pair->a.host->counters.retransmitted_pkts, 0);
	}
}

static void busy_qps_get_equal_shares(void **state)
{
	struct pair *pair = *state;
	const struct xroce_qp_counters *counters[40];
	uint64_t least = UINT64_MAX, most = 0;

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		counters[i] = connect_qps(pair, IBV_QPT_RC)->a.counters;
		for (int j = 0; j < 100; j++)
			post(&pair->a, IBV_WR_RDMA_WRITE, MEMORY_SIZE);
	}
	while (pair->fabric.sent < 1000 * ARRAY_SIZE(counters))
		run_for(pair, LATENCY);

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		least = MIN(least, counters[i]->sent_pkts);
		most = MAX(most, counters[i]->sent_pkts);
	}
	assert_true(most <= least + least / 4);
}

static void short_message_does_not_wait_for_another_qps_long_one(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UC);

	post(&pair->a, IBV_WR_RDMA_WRITE, MEMORY_SIZE);
	connect_qps(pair, IBV_QPT_RC);
	post(&pair->a, IBV_WR_RDMA_WRITE, 1);
	run_until_idle(pair);

	assert_true(nth_sent(pair, ROCE_WRITE_ONLY, 0) - pair->log <= 4 * TURN_PACKETS);
}

/* Returns how long a live QP then takes for a megabyte. */
static uint64_t time_beside_dead_peers(struct pair *pair, int count)
{
	pair->a.attr.timeout = 18;
	for (int i = 0; i < count; i++) {
		connect_qps(pair, IBV_QPT_RC);
		move_to(&pair->b, IBV_QPS_RESET);
		post(&pair->a, IBV_WR_RDMA_WRITE, MEMORY_SIZE);
	}
	run_for(pair, LATENCY);
	connect_qps(pair, IBV_QPT_RC);
	post(&pair->a, IBV_WR_RDMA_WRITE, MEMORY_SIZE);

	uint64_t start = pair->fabric.now;

	while (!pair->a.send_cq->count)
		run_for(pair, MILLISECOND);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, MEMORY_SIZE);
	return pair->fabric.now - start;
}

static void dead_peers_do_not_starve_a_live_one(void **state)
{
	/* The first of them gives up after eight seconds. */
	assert_true(time_beside_dead_peers(*state, 64) < 200 * MILLISECOND);
}

static void qp_that_waits_for_its_turn_uses_up_no_retry(void **state)
{
	struct pair *pair = *state;

	pair->a.attr.retry_cnt = 0;
	connect_qps(pair, IBV_QPT_RC);
	post(&pair->a, IBV_WR_SEND, 1);
	run_for(pair, 2 * LATENCY);
	assert_int_equal(pair->a.counters->rcvd_rnr_err, 1);
	post_receive(&pair->b, 1);

	struct cq *cq = pair->a.send_cq;

	pair->a.send_cq = host_add_cq(pair->a.host, DEPTH);
	time_beside_dead_peers(pair, 200);
	expect_completion(cq, IBV_WC_SEND, 1);
}

/* As a request, a READ's response and an ACK. */
static void qp_whose_destination_is_full_holds_up_no_other(void **state)
{
	for (int kind = 0; kind < 3; kind++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);
		struct end *asker = kind ? &pair->b : &pair->a;
		const struct xroce_qp_counters *first = asker->counters;

		pair->a.host->full_qp = qp_number(pair->b.qp);
		post(asker, kind == 1 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 1);
		run_for(pair, 4 * LATENCY);
		assert_true(engine_has_parked(&pair->a.host->engine));

		connect_qps(pair, IBV_QPT_RC);
		post(asker, kind == 1 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 1);
		run_for(pair, 4 * LATENCY);
		assert_int_equal(asker->counters->sent_msgs, 1);
		assert_int_equal(first->sent_msgs, 0);

		pair->a.host->full_qp = 0;
		engine_transmit(&pair->a.host->engine);
		run_for(pair, 4 * LATENCY);
		assert_int_equal(first->sent_msgs, 1);
		assert_int_equal(first->retransmitted_pkts, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(ecn_marks_are_answered_by_one_cnp_that_shrinks_the_window),
		pair_test(marked_read_responses_slow_the_reader),
		pair_test(cnp_pauses_a_sender_that_has_no_window),
		pair_test(loss_shrinks_the_window),
		pair_test(sender_stops_at_its_window),
		pair_test(links_window_holds_for_every_packet),
		pair_test(busy_qps_get_equal_shares),
		pair_test(short_message_does_not_wait_for_another_qps_long_one),
		pair_test(qp_whose_destination_is_full_holds_up_no_other),
		pair_test(dead_peers_do_not_starve_a_live_one),
		pair_test(qp_that_waits_for_its_turn_uses_up_no_retry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
