/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The QP state machine. */
#include "fixture.h"

TEST(each_step_needs_its_attributes_and_takes_no_foreign_one)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct ibv_qp_attr attr;

		create_pair(types[i]);
		attr = path_to(&the.b);
		for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++) {
			int mask = required_attributes(types[i], attr.qp_state);
			int foreign = attr.qp_state == IBV_QPS_RTR ? IBV_QP_SQ_PSN : IBV_QP_RQ_PSN;

			for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1)
				if (mask & bit)
					assert_int_equal(
						ibv_modify_qp(the.a.qp, &attr, mask & ~bit),
						EINVAL);
			assert_int_equal(ibv_modify_qp(the.a.qp, &attr, mask | foreign), EINVAL);
			assert_int_equal(state_of(the.a.qp), attr.qp_state - 1);
			assert_ok(ibv_modify_qp(the.a.qp, &attr, mask));
			assert_int_equal(state_of(the.a.qp), attr.qp_state);
		}
	}
}

TEST(no_state_can_be_skipped)
{
	create_pair(IBV_QPT_RC);
	assert_int_equal(step_qp(the.a.qp, path_to(&the.b), IBV_QPS_RTR), EINVAL);
	assert_ok(step_qp(the.a.qp, path_to(&the.b), IBV_QPS_INIT));
	assert_int_equal(step_qp(the.a.qp, path_to(&the.b), IBV_QPS_RTS), EINVAL);
	assert_int_equal(set_state(the.a.qp, IBV_QPS_SQD), EINVAL);
	assert_int_equal(set_state(the.a.qp, 99), EINVAL);
	assert_ok(set_state(the.a.qp, IBV_QPS_ERR));
	assert_int_equal(step_qp(the.a.qp, path_to(&the.b), IBV_QPS_INIT), EINVAL);
}

TEST(values_out_of_range_are_refused)
{
	struct ibv_qp_attr bad[7];

	create_pair(IBV_QPT_RC);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = path_to(&the.b);
	bad[0].port_num = 2;
	bad[1].pkey_index = 1000;
	bad[2].path_mtu = IBV_MTU_4096 + 1;
	bad[3].min_rnr_timer = 32;
	bad[4].timeout = 32;
	bad[5].retry_cnt = 8;
	bad[6].rnr_retry = 8;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(connect_qp(the.a.qp, bad[i]), EINVAL);
		assert_ok(set_state(the.a.qp, IBV_QPS_RESET));
	}
}

TEST(a_query_returns_what_was_set_with_psns_masked)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr set, got;

	create_pair(IBV_QPT_RC);
	set = path_to(&the.b);
	set.sq_psn = 0xfe123456;
	set.rq_psn = 0x01abcdef;
	set.ah_attr.sl = 5;
	connect_pair_with(set);
	assert_ok(ibv_query_qp(the.a.qp, &got, IBV_QP_AV | IBV_QP_SQ_PSN | IBV_QP_RQ_PSN, &init));
	assert_int_equal(got.sq_psn, 0x123456);
	assert_int_equal(got.rq_psn, 0xabcdef);
	assert_int_equal(got.dest_qp_num, set.dest_qp_num);
	assert_int_equal(got.path_mtu, set.path_mtu);
	assert_int_equal(got.timeout, set.timeout);
	assert_int_equal(got.ah_attr.sl, 5);
	assert_memory_equal(&got.ah_attr.grh.dgid, &the.gid, sizeof(the.gid));
	assert_ptr_equal(init.send_cq, the.a.cq);
}

TEST(work_is_refused_until_the_qp_is_ready_for_it)
{
	struct ibv_recv_wr receive = { 0 }, *bad;

	create_pair(IBV_QPT_RC);
	assert_int_equal(ibv_post_recv(the.a.qp, &receive, &bad), EINVAL);
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
		assert_int_equal(post(request(IBV_WR_SEND, 1)), EINVAL);
		assert_ok(step_qp(the.a.qp, path_to(&the.b), next));
		assert_ok(ibv_post_recv(the.a.qp, &receive, &bad));
	}
}

TEST(the_error_state_flushes_old_and_new_work_in_order)
{
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_RC);
	wr = request(IBV_WR_SEND, 1);
	wr.send_flags = 0;
	for (wr.wr_id = 0; wr.wr_id < 4; wr.wr_id++) {
		if (wr.wr_id == 2)
			assert_ok(set_state(the.a.qp, IBV_QPS_ERR));
		assert_ok(post(wr));
	}
	for (uint64_t id = 0; id < 4; id++)
		assert_int_equal(expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR).wr_id, id);
	post_receive(&the.a, 1);
	assert_int_equal(expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR).qp_num, the.a.qp->qp_num);
}

TEST(a_reset_forgets_work_and_completions_and_the_qp_connects_again)
{
	connect_pair(IBV_QPT_RC);
	expect_traffic();
	post_receive(&the.b, 1);
	post_receive(&the.b, 1);
	run(request(IBV_WR_SEND, 1), IBV_WC_SUCCESS);
	reset_pair();
	expect_no_completion(&the.b);
	expect_traffic();
}

TEST(a_drained_queue_holds_new_sends_until_it_is_resumed)
{
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	connect_pair(IBV_QPT_RC);
	expect_traffic();
	assert_ok(ibv_modify_qp(the.a.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
	assert_ptr_equal(expect_event(IBV_EVENT_SQ_DRAINED).element.qp, the.a.qp);
	post_receive(&the.b, 8);
	assert_ok(post(request(IBV_WR_SEND, 8)));
	expect_no_completion(&the.b);
	assert_ok(set_state(the.a.qp, IBV_QPS_RTS));
	expect_completion(&the.b, IBV_WC_SUCCESS);
	expect_completion(&the.a, IBV_WC_SUCCESS);
}

TEST(a_qp_may_be_destroyed_with_work_in_flight)
{
	connect_pair(IBV_QPT_RC);
	for (int i = 0; i < DEPTH; i++)
		assert_ok(post(request(IBV_WR_RDMA_READ, HALF)));
	assert_ok(ibv_destroy_qp(the.b.qp));
	assert_ok(ibv_destroy_qp(the.a.qp));
	assert_ok(ibv_destroy_cq(the.a.cq));
	the.a.cq = made(ibv_create_cq(the.context, DEPTH, NULL, NULL, 0));
	connect_pair(IBV_QPT_RC);
	expect_traffic();
}
