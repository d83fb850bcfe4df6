/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP's states, and what each lets through. */
#include "unit/support/pair.h"

static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_XRC_SEND };

static void expect_mask_is_exact(struct end *end, enum ibv_qp_state next)
{
	int mask = required_mask(end->qp->type, next);
	int foreign = next == IBV_QPS_RTS ? IBV_QP_RQ_PSN : IBV_QP_SQ_PSN;

	for (int bit = IBV_QP_CUR_STATE; bit <= IBV_QP_DEST_QPN; bit <<= 1) {
		if (!(mask & bit))
			continue;
		assert_int_equal(change_qp(end->qp, next, &end->attr, mask & ~bit), EINVAL);
		assert_non_null(strstr(end->host->engine.refusal, "is required"));
	}
	assert_int_equal(change_qp(end->qp, next, &end->attr, mask | foreign), EINVAL);
	assert_non_null(strstr(end->host->engine.refusal, "_PSN is not allowed"));
	assert_int_equal(end->qp->state, next - 1);
	assert_int_equal(change_qp(end->qp, next, &end->attr, mask), 0);
}

static void each_step_needs_all_its_attributes_and_takes_no_foreign_one(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct pair *pair = create_qps(*state, types[i]);

		for (int next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
			expect_mask_is_exact(&pair->a, next);
			expect_mask_is_exact(&pair->b, next);
		}
	}
}

static void no_state_can_be_skipped_or_gone_back_to(void **state)
{
	struct pair *pair = create_qps(*state, IBV_QPT_RC);
	struct end *a = &pair->a;

	assert_int_equal(
		change_qp(a->qp, IBV_QPS_RTR, &a->attr, required_mask(IBV_QPT_RC, IBV_QPS_RTR)),
		EINVAL);
	raise_qp(a->qp, IBV_QPS_INIT, &a->attr);
	assert_int_equal(
		change_qp(a->qp, IBV_QPS_RTS, &a->attr, required_mask(IBV_QPT_RC, IBV_QPS_RTS)),
		EINVAL);
	raise_qp(a->qp, IBV_QPS_RTS, &a->attr);
	assert_int_equal(
		change_qp(a->qp, IBV_QPS_INIT, &a->attr, required_mask(IBV_QPT_RC, IBV_QPS_INIT)),
		EINVAL);
	assert_int_equal(change_qp(a->qp, IBV_QPS_SQE, &a->attr, IBV_QP_STATE), EINVAL);
	move_to(a, IBV_QPS_ERR);
	assert_int_equal(change_qp(a->qp, IBV_QPS_RTS, &a->attr, IBV_QP_STATE), EINVAL);
}

static void refused_change_names_the_attribute_and_changes_nothing(void **state)
{
	struct pair *pair = create_qps(*state, IBV_QPT_RC);
	struct end *a = &pair->a;
	struct ibv_qp_attr attr;

	raise_qp(a->qp, IBV_QPS_RTR, &a->attr);
	a->attr.retry_cnt = 8;
	assert_int_equal(
		change_qp(a->qp, IBV_QPS_RTS, &a->attr, required_mask(IBV_QPT_RC, IBV_QPS_RTS)),
		EINVAL);

	qp_query(a->qp, &attr);
	assert_non_null(strstr(a->host->engine.refusal, "IBV_QP_RETRY_CNT"));
	assert_int_equal(attr.qp_state, IBV_QPS_RTR);
	assert_int_equal(attr.timeout, 0);
}

static void receives_can_be_posted_from_init_and_sends_from_rts(void **state)
{
	struct pair *pair = create_qps(*state, IBV_QPT_RC);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_SEND, 1);

	for (int now = IBV_QPS_RESET; now <= IBV_QPS_RTS; now++) {
		raise_qp(pair->a.qp, now, &pair->a.attr);
		assert_int_equal(post_buffers(pair->a.qp, NULL, 0, NULL, 0),
				 now < IBV_QPS_INIT ? EINVAL : 0);
		assert_int_equal(post_request(pair->a.qp, &wr), now < IBV_QPS_RTS ? EINVAL : 0);
	}
}

static void packets_are_taken_from_rtr_and_the_first_establishes(void **state)
{
	struct pair *pair = create_qps(*state, IBV_QPT_RC);

	raise_qp(pair->a.qp, IBV_QPS_RTS, &pair->a.attr);
	raise_qp(pair->b.qp, IBV_QPS_INIT, &pair->b.attr);
	post(&pair->a, IBV_WR_RDMA_WRITE, 2 * MTU);
	run_for(pair, 2 * LATENCY);
	assert_int_equal(pair->b.counters->drop_qp_state, 2);

	raise_qp(pair->b.qp, IBV_QPS_RTR, &pair->b.attr);
	run_until_idle(pair);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 2 * MTU);
	assert_int_equal(pair->b.host->events[IBV_EVENT_COMM_EST], 1);
}

static void full_send_queue_has_room_again_once_a_completion_is_polled(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct ibv_send_wr wr = request(&pair->a, IBV_WR_RDMA_WRITE, 1);

	for (int i = 0; i < DEPTH; i++)
		submit(&pair->a, wr);
	run_until_idle(pair);
	assert_int_equal(post_request(pair->a.qp, &wr), ENOMEM);

	expect_status(pair->a.send_cq, IBV_WC_SUCCESS);
	submit(&pair->a, wr);
}

static void error_state_flushes_in_order_what_is_and_will_be_posted(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	cut_link(pair);
	for (int i = 0; i < 4; i++) {
		struct ibv_send_wr wr = request(&pair->a, IBV_WR_SEND, 1);

		if (i == 2)
			move_to(&pair->a, IBV_QPS_ERR);
		wr.wr_id = i;
		wr.send_flags = 0;
		submit(&pair->a, wr);
		assert_int_equal(post_buffers(pair->a.qp, NULL, i, NULL, 0), 0);
		run_for(pair, LATENCY);
	}
	for (int i = 0; i < 4; i++) {
		assert_int_equal(expect_status(pair->a.send_cq, IBV_WC_WR_FLUSH_ERR).wr_id, i);
		assert_int_equal(expect_status(pair->a.recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, i);
	}
	run_until_idle(pair);
	assert_int_equal(pair->fabric.sent, 2);
}

static void error_state_flushes_only_the_srq_request_that_the_qp_holds(void **state)
{
	struct pair *pair = *state;

	pair->b.srq = host_add_srq(pair->b.host, 2, NULL);
	connect_qps(pair, IBV_QPT_RC);
	post_receive(&pair->b, 2 * MTU);
	post_receive(&pair->b, 2 * MTU);
	forge(&pair->a, (struct headers){ .opcode = ROCE_SEND_FIRST }, MTU);
	run_until_idle(pair);
	move_to(&pair->b, IBV_QPS_ERR);

	expect_status(pair->b.recv_cq, IBV_WC_WR_FLUSH_ERR);
	expect_nothing(pair->b.recv_cq);
	assert_int_equal(ring_count(&pair->b.srq->queue.ring), 1);
	assert_int_equal(pair->b.host->events[IBV_EVENT_QP_LAST_WQE_REACHED], 1);
}

static void reset_in_mid_flight_completes_nothing_and_the_qp_works_again(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	drop_next(pair, ROCE_SEND_MIDDLE);
	post_receive(&pair->b, 8 * MTU);
	post(&pair->a, IBV_WR_SEND, 8 * MTU);
	run_for(pair, LATENCY);
	move_to(&pair->a, IBV_QPS_RESET);
	move_to(&pair->b, IBV_QPS_RESET);
	run_until_idle(pair);
	expect_nothing(pair->a.send_cq);
	expect_nothing(pair->b.recv_cq);

	raise_qp(pair->a.qp, IBV_QPS_RTS, &pair->a.attr);
	raise_qp(pair->b.qp, IBV_QPS_RTS, &pair->b.attr);
	post(&pair->a, IBV_WR_RDMA_WRITE, 2 * MTU);
	run_until_idle(pair);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 2 * MTU);
	expect_bytes_from_peer(&pair->b, 2 * MTU);
}

static void ack_that_is_due_leaves_before_its_qp_goes(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);

	post(&pair->a, IBV_WR_RDMA_WRITE, 1);
	run_for(pair, 0);
	fabric_advance(&pair->fabric, pair->fabric.now + LATENCY);
	assert_true(engine_has_acks(&pair->b.host->engine));
	assert_int_equal(count_sent(pair, ROCE_ACK), 0);

	move_to(&pair->b, IBV_QPS_RESET);
	run_until_idle(pair);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 1);
}

static void sqd_finishes_what_has_begun_and_keeps_the_rest(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	const uint32_t *drained = &pair->a.host->events[IBV_EVENT_SQ_DRAINED];
	struct ibv_qp_attr attr = { .en_sqd_async_notify = 1 };

	drop_next(pair, ROCE_WRITE_LAST);
	post(&pair->a, IBV_WR_RDMA_WRITE, 500 * MTU);
	post(&pair->a, IBV_WR_RDMA_READ, 1);
	run_for(pair, 0);
	assert_int_equal(change_qp(pair->a.qp, IBV_QPS_SQD, &attr,
				   IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
			 0);
	qp_query(pair->a.qp, &attr);
	assert_true(attr.sq_draining && !*drained);

	run_until_idle(pair);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_WRITE, 500 * MTU);
	expect_nothing(pair->a.send_cq);
	assert_int_equal(*drained, 1);

	move_to(&pair->a, IBV_QPS_RTS);
	run_until_idle(pair);
	expect_completion(pair->a.send_cq, IBV_WC_RDMA_READ, 1);
}

static void datagram_above_the_mtu_stops_only_the_send_queue(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_UD);

	post_receive(&pair->a, MTU);
	post_receive(&pair->b, MTU);
	post(&pair->a, IBV_WR_SEND, XROCE_MAX_MTU + 1);
	post(&pair->a, IBV_WR_SEND, 1);
	post(&pair->b, IBV_WR_SEND, 2);
	run_until_idle(pair);
	expect_status(pair->a.send_cq, IBV_WC_LOC_LEN_ERR);
	expect_status(pair->a.send_cq, IBV_WC_WR_FLUSH_ERR);
	expect_completion(pair->a.recv_cq, IBV_WC_RECV, ROCE_GRH_SIZE + 2);
	assert_int_equal(pair->a.qp->state, IBV_QPS_SQE);

	move_to(&pair->a, IBV_QPS_RTS);
	post(&pair->a, IBV_WR_SEND, 3);
	run_until_idle(pair);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV, ROCE_GRH_SIZE + 3);
}

static void cq_overrun_is_reported_and_ends_the_qp(void **state)
{
	struct pair *pair = *state;

	pair->b.recv_cq = host_add_cq(pair->b.host, 2);
	connect_qps(pair, IBV_QPT_RC);
	for (int i = 0; i < 4; i++) {
		post_receive(&pair->b, MTU);
		post(&pair->a, IBV_WR_SEND, i);
	}
	run_until_idle(pair);

	assert_int_equal(pair->b.host->events[IBV_EVENT_CQ_ERR], 1);
	assert_int_equal(pair->b.host->events[IBV_EVENT_QP_FATAL], 1);
	assert_int_equal(pair->b.qp->state, IBV_QPS_ERR);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV, 0);
	expect_completion(pair->b.recv_cq, IBV_WC_RECV, 1);

	/* The sender is not told of success for a message that nobody will ever see. */
	expect_completion(pair->a.send_cq, IBV_WC_SEND, 0);
	expect_completion(pair->a.send_cq, IBV_WC_SEND, 1);
	expect_status(pair->a.send_cq, IBV_WC_REM_OP_ERR);
}

static void reset_takes_only_its_own_completions_from_a_shared_cq(void **state)
{
	struct pair *pair = connect_qps(*state, IBV_QPT_RC);
	struct end first = pair->a;

	connect_qps(pair, IBV_QPT_RC);
	move_to(&first, IBV_QPS_ERR);
	move_to(&pair->a, IBV_QPS_ERR);
	for (int i = 0; i < 3; i++) {
		post(&first, IBV_WR_SEND, 1);
		post_receive(&first, 1);
		post(&pair->a, IBV_WR_SEND, 1);
		post_receive(&pair->a, 1);
	}
	move_to(&first, IBV_QPS_RESET);

	for (int i = 0; i < 6; i++)
		assert_int_equal(
			expect_status(i % 2 ? first.send_cq : first.recv_cq, IBV_WC_WR_FLUSH_ERR)
				.qp_num,
			qp_number(pair->a.qp));
	expect_nothing(first.send_cq);
	expect_nothing(first.recv_cq);
}

static void resized_cq_keeps_its_completions_in_order(void **state)
{
	struct pair *pair = *state;
	struct cq *cq = host_add_cq(pair->a.host, 3);

	for (int i = 0; i < 4; i++) {
		assert_true(cq_push(cq, &(struct ibv_wc){ .wr_id = i }, false, NULL));
		if (i == 1)
			cq_pop(cq);
	}
	assert_int_equal(cq_resize(cq, 2), EINVAL);
	assert_int_equal(cq_resize(cq, 5), 0);
	for (int i = 1; i < 4; i++)
		assert_int_equal(expect_status(cq, IBV_WC_SUCCESS).wr_id, i);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(each_step_needs_all_its_attributes_and_takes_no_foreign_one),
		pair_test(no_state_can_be_skipped_or_gone_back_to),
		pair_test(refused_change_names_the_attribute_and_changes_nothing),
		pair_test(receives_can_be_posted_from_init_and_sends_from_rts),
		pair_test(packets_are_taken_from_rtr_and_the_first_establishes),
		pair_test(full_send_queue_has_room_again_once_a_completion_is_polled),
		pair_test(error_state_flushes_in_order_what_is_and_will_be_posted),
		pair_test(error_state_flushes_only_the_srq_request_that_the_qp_holds),
		pair_test(reset_in_mid_flight_completes_nothing_and_the_qp_works_again),
		pair_test(ack_that_is_due_leaves_before_its_qp_goes),
		pair_test(sqd_finishes_what_has_begun_and_keeps_the_rest),
		pair_test(datagram_above_the_mtu_stops_only_the_send_queue),
		pair_test(cq_overrun_is_reported_and_ends_the_qp),
		pair_test(reset_takes_only_its_own_completions_from_a_shared_cq),
		pair_test(resized_cq_keeps_its_completions_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
