/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Memory windows. Host b binds them over the start of its memory, and host a writes. */
#include "unit/support/pair.h"

enum {
	WINDOW_SIZE = 100
};

static enum ibv_wc_status outcome_of(struct pair *pair, struct end *end, struct ibv_send_wr wr)
{
	submit(end, wr);
	run_until_idle(pair);
	assert_int_equal(end->send_cq->count, 1);
	return cq_pop(end->send_cq)->wc.status;
}

static enum ibv_wc_status bind_start(struct pair *pair, struct window *window, size_t length,
				     uint32_t access)
{
	return outcome_of(pair, &pair->b,
			  bind_request(window, pair->b.region, pair->b.memory, length, access));
}

static struct window *bound_window(struct pair *pair, enum ibv_mw_type type)
{
	struct window *window = host_add_window(pair->b.host, type);

	connect_qps(pair, IBV_QPT_RC);
	assert_int_equal(bind_start(pair, window, WINDOW_SIZE, IBV_ACCESS_REMOTE_WRITE),
			 IBV_WC_SUCCESS);
	return window;
}

static enum ibv_wc_status write_with(struct pair *pair, uint32_t rkey, uint32_t length)
{
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE, length);

	wr.wr.rdma.rkey = rkey;
	return outcome_of(pair, &pair->a, wr);
}

static enum ibv_wc_status invalidate(struct pair *pair, struct end *end, uint32_t rkey)
{
	struct ibv_send_wr wr =
		request(end, end == &pair->b ? IBV_WR_LOCAL_INV : IBV_WR_SEND_WITH_INV, 0);

	wr.invalidate_rkey = rkey;
	post_receive(&pair->b, 0);
	return outcome_of(pair, end, wr);
}

static void window_gives_its_own_rights_over_its_own_range(void **state)
{
	struct pair *pair = *state;

	pair->b.region->key.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
	for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		uint32_t rkey = bound_window(pair, type)->ibv.rkey;

		assert_int_equal(write_with(pair, rkey, WINDOW_SIZE), IBV_WC_SUCCESS);
		assert_int_equal(write_with(pair, rkey, WINDOW_SIZE + 1), IBV_WC_REM_ACCESS_ERR);
		expect_bytes_from_peer(&pair->b, WINDOW_SIZE);
	}
}

static void only_a_type_2_window_is_tied_to_its_qp(void **state)
{
	for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		uint32_t rkey = bound_window(*state, type)->ibv.rkey;

		assert_int_equal(write_with(connect_qps(*state, IBV_QPT_RC), rkey, 1),
				 type == IBV_MW_TYPE_1 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
	}
}

static void binding_again_retires_the_old_rkey(void **state)
{
	struct window *window = bound_window(*state, IBV_MW_TYPE_1);
	uint32_t old = window->ibv.rkey;

	assert_int_equal(bind_start(*state, window, 1, IBV_ACCESS_REMOTE_WRITE), IBV_WC_SUCCESS);
	assert_int_equal(write_with(*state, window->ibv.rkey, 1), IBV_WC_SUCCESS);
	assert_int_equal(write_with(*state, old, 1), IBV_WC_REM_ACCESS_ERR);
}

static void zero_based_window_counts_from_its_start(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct window *window = host_add_window(pair->b.host, IBV_MW_TYPE_2);

	assert_int_equal(bind_start(pair, window, WINDOW_SIZE,
				    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED),
			 IBV_WC_SUCCESS);

	struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE, WINDOW_SIZE);

	wr.wr.rdma.remote_addr = 0;
	wr.wr.rdma.rkey = window->ibv.rkey;
	assert_int_equal(outcome_of(pair, &pair->a, wr), IBV_WC_SUCCESS);
	expect_bytes_from_peer(&pair->b, WINDOW_SIZE);
}

static void send_with_invalidate_closes_the_window_and_says_which(void **state)
{
	struct pair *pair = *state;
	uint32_t rkey = bound_window(pair, IBV_MW_TYPE_2)->ibv.rkey;

	assert_int_equal(invalidate(pair, &pair->a, rkey), IBV_WC_SUCCESS);

	struct ibv_wc wc = expect_completion(pair->b.recv_cq, IBV_WC_RECV, 0);

	assert_int_equal(wc.wc_flags, IBV_WC_WITH_INV);
	assert_int_equal(wc.invalidated_rkey, rkey);
	assert_int_equal(write_with(pair, rkey, 1), IBV_WC_REM_ACCESS_ERR);
}

static void local_invalidate_closes_the_window_and_frees_the_region(void **state)
{
	struct pair *pair = *state;
	uint32_t rkey = bound_window(pair, IBV_MW_TYPE_2)->ibv.rkey;

	assert_int_equal(pair->b.region->windows, 1);
	assert_int_equal(invalidate(pair, &pair->b, rkey), IBV_WC_SUCCESS);
	assert_int_equal(pair->b.region->windows, 0);
	assert_int_equal(write_with(pair, rkey, 1), IBV_WC_REM_ACCESS_ERR);
}

static void peer_cannot_invalidate_a_region_or_a_type_1_window(void **state)
{
	struct pair *pair = *state;
	uint32_t rkeys[] = { pair->b.region->key.value,
			     bound_window(pair, IBV_MW_TYPE_1)->ibv.rkey };

	for (size_t i = 0; i < ARRAY_SIZE(rkeys); i++) {
		assert_int_equal(invalidate(connect_qps(pair, IBV_QPT_RC), &pair->a, rkeys[i]),
				 IBV_WC_REM_ACCESS_ERR);
		assert_int_equal(write_with(connect_qps(pair, IBV_QPT_RC), rkeys[i], 1),
				 IBV_WC_SUCCESS);
	}
}

static void bind_needs_a_free_window_and_a_region_that_allows_it(void **state)
{
	struct pair *pair = *state;
	struct window *window = bound_window(pair, IBV_MW_TYPE_2);
	uint32_t write = IBV_ACCESS_REMOTE_WRITE;

	assert_int_equal(bind_start(pair, window, 1, write), IBV_WC_MW_BIND_ERR);
	window = host_add_window(pair->b.host, IBV_MW_TYPE_2);
	assert_int_equal(bind_start(connect_qps(pair, IBV_QPT_RC), window, MEMORY_SIZE + 1, write),
			 IBV_WC_MW_BIND_ERR);
	pair->b.region->key.access = ALL_RIGHTS & ~IBV_ACCESS_MW_BIND;
	assert_int_equal(bind_start(connect_qps(pair, IBV_QPT_RC), window, 1, write),
			 IBV_WC_MW_BIND_ERR);
	pair->b.region->key.access = IBV_ACCESS_MW_BIND;
	assert_int_equal(bind_start(connect_qps(pair, IBV_QPT_RC), window, 1, write),
			 IBV_WC_MW_BIND_ERR);
	assert_false(window->key.valid);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(window_gives_its_own_rights_over_its_own_range),
		pair_test(only_a_type_2_window_is_tied_to_its_qp),
		pair_test(binding_again_retires_the_old_rkey),
		pair_test(zero_based_window_counts_from_its_start),
		pair_test(send_with_invalidate_closes_the_window_and_says_which),
		pair_test(local_invalidate_closes_the_window_and_frees_the_region),
		pair_test(peer_cannot_invalidate_a_region_or_a_type_1_window),
		pair_test(bind_needs_a_free_window_and_a_region_that_allows_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
