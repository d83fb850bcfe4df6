/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The FLUSH operation between two engines. */
#include "unit/support/pair.h"

static struct flush_request range_of(const struct end *target, uint32_t length)
{
	return (struct flush_request){ (uintptr_t)target->memory, length, target->region->key.value,
				       IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE };
}

static int post_flush(struct end *end, struct flush_request flush)
{
	struct ibv_send_wr wr = request(end, IBV_WR_FLUSH, 0);

	flush_request_store(&wr, flush);
	return post_request(end->qp, &wr);
}

static void expect_flush(struct pair *pair, struct flush_request flush, enum ibv_wc_status status)
{
	connect_qps(pair, IBV_QPT_RC);
	assert_int_equal(post_flush(&pair->a, flush), 0);
	run_until_idle(pair);
	expect_status(pair->a.send_cq, status);
}

static void flush_takes_one_psn_and_an_empty_read_response(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post(&pair->a, IBV_WR_RDMA_WRITE, 3 * MTU);
	post_flush(&pair->a, range_of(&pair->b, 3 * MTU));
	post(&pair->a, IBV_WR_RDMA_WRITE, 0);
	run_until_idle(pair);

	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 3 * MTU);
	expect_completion(pair->a.send_cq, IBV_WC_FLUSH, 0);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 0);
	assert_int_equal(nth_sent(pair, ROCE_FLUSH, 0)->headers.dma_length, 3 * MTU);
	assert_int_equal(nth_sent(pair, ROCE_READ_RESPONSE_ONLY, 0)->headers.psn, 3);
	assert_int_equal(nth_sent(pair, ROCE_WRITE_ONLY, 0)->headers.psn, 4);
	assert_int_equal(pair->b.counters->sent_bytes, 0);
}

static void lost_flush_or_response_is_repaired(void **state)
{
	struct pair *pair = *state;

	drop_next(pair, ROCE_FLUSH);
	drop_next(pair, ROCE_READ_RESPONSE_ONLY);
	expect_flush(pair, range_of(&pair->b, MEMORY_SIZE), IBV_WC_SUCCESS);
	assert_int_equal(count_sent(pair, ROCE_FLUSH), 3);
}

static void range_matters_unless_the_whole_region_is_meant(void **state)
{
	struct pair *pair = *state;
	struct flush_request flush = range_of(&pair->b, MEMORY_SIZE + 1);

	expect_flush(pair, flush, IBV_WC_REM_ACCESS_ERR);
	flush.selectivity = IBV_FLUSH_MR;
	flush.address = 0;
	flush.length = UINT64_MAX;
	expect_flush(pair, flush, IBV_WC_SUCCESS);
}

static void even_an_empty_flush_needs_its_key(void **state)
{
	struct pair *pair = *state;
	struct flush_request flush = range_of(&pair->b, 0);

	expect_flush(pair, flush, IBV_WC_SUCCESS);
	flush.rkey ^= 1;
	expect_flush(pair, flush, IBV_WC_REM_ACCESS_ERR);
	flush.selectivity = IBV_FLUSH_MR;
	expect_flush(pair, flush, IBV_WC_REM_ACCESS_ERR);
}

static void each_placement_needs_its_right_from_qp_and_region(void **state)
{
	struct pair *pair = *state;
	struct flush_request flush = range_of(&pair->b, 8);

	flush.placement |= IBV_FLUSH_PERSISTENT;
	expect_flush(pair, flush, IBV_WC_REM_INV_REQ_ERR);
	pair->b.attr.qp_access_flags |= IBV_ACCESS_FLUSH_PERSISTENT;
	expect_flush(pair, flush, IBV_WC_REM_ACCESS_ERR);
	pair->b.region->key.access &= ~IBV_ACCESS_FLUSH_GLOBAL;
	expect_flush(pair, range_of(&pair->b, 8), IBV_WC_REM_ACCESS_ERR);
}

static void unknown_placement_or_selectivity_is_refused_at_both_ends(void **state)
{
	static const uint8_t kinds[][2] = { { 0, 0 }, { 4, 0 }, { 1, 2 } };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		struct pair *pair = connect_qps(*state, IBV_QPT_RC);
		struct flush_request flush = range_of(&pair->b, 8);

		flush.placement = kinds[i][0];
		flush.selectivity = kinds[i][1];
		assert_int_equal(post_flush(&pair->a, flush), EINVAL);

		forge(&pair->a,
		      (struct headers){ ROCE_FLUSH, .placement = flush.placement,
					.selectivity = flush.selectivity },
		      0);
		run_until_idle(pair);
		assert_int_equal(nth_sent(pair, ROCE_ACK, i)->headers.syndrome,
				 NAK_INVALID_REQUEST);
	}
}

/* Soft-RoCE does not hold its FLUSHes to max_rd_atomic. */
static void flushes_do_not_count_against_max_dest_rd_atomic(void **state)
{
	struct pair *pair = *state;

	pair->b.attr.max_dest_rd_atomic = 1;
	connect_qps(pair, IBV_QPT_RC);
	for (int i = 0; i < 8; i++)
		post_flush(&pair->a, range_of(&pair->b, 8));
	run_until_idle(pair);

	for (int i = 0; i < 8; i++)
		expect_completion(pair->a.send_cq, IBV_WC_FLUSH, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(flush_takes_one_psn_and_an_empty_read_response),
		pair_test(lost_flush_or_response_is_repaired),
		pair_test(range_matters_unless_the_whole_region_is_meant),
		pair_test(even_an_empty_flush_needs_its_key),
		pair_test(each_placement_needs_its_right_from_qp_and_region),
		pair_test(unknown_placement_or_selectivity_is_refused_at_both_ends),
		pair_test(flushes_do_not_count_against_max_dest_rd_atomic),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
