/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion queues, their channels, and asynchronous events. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "fixture.h"

static void expect_notification(struct side *side)
{
	struct ibv_cq *cq;
	void *context;

	assert_true(becomes_readable(the.channel->fd, 30000));
	assert_ok(ibv_get_cq_event(the.channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	assert_ptr_equal(cq, side->cq);
	assert_ptr_equal(context, side);
}

TEST(arming_gives_one_notification_for_the_next_completion)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = epoll_create1(0);

	connect_pair(IBV_QPT_RC);
	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, the.channel->fd, &event));
	for (int i = 0; i < 3; i++) {
		assert_ok(ibv_req_notify_cq(the.a.cq, 0));
		assert_ok(post(request(IBV_WR_RDMA_READ, HALF)));
		assert_int_equal(epoll_wait(epoll, &event, 1, 30000), 1);
		expect_notification(&the.a);
		expect_completion(&the.a, IBV_WC_SUCCESS);
		expect_traffic();
		assert_false(becomes_readable(the.channel->fd, 0));
	}
	close(epoll);
}

TEST(channels_honour_o_nonblock)
{
	struct ibv_async_event event;
	struct ibv_cq *cq;
	void *context;

	assert_ok(fcntl(the.channel->fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(ibv_get_cq_event(the.channel, &cq, &context), -1);
	assert_int_equal(errno, EAGAIN);
	assert_ok(fcntl(the.context->async_fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(ibv_get_async_event(the.context, &event), -1);
	assert_int_equal(errno, EAGAIN);
}

TEST(solicited_only_waits_for_the_flag_or_an_error)
{
	struct ibv_send_wr wr;

	connect_pair(IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(the.b.cq, 1));
	expect_traffic();
	assert_false(becomes_readable(the.channel->fd, 0));

	post_receive(&the.b, HALF);
	wr = request(IBV_WR_SEND, 5000);
	wr.send_flags |= IBV_SEND_SOLICITED;
	run(wr, IBV_WC_SUCCESS);
	expect_notification(&the.b);

	assert_ok(ibv_req_notify_cq(the.b.cq, 1));
	post_receive(&the.b, HALF);
	assert_ok(set_state(the.b.qp, IBV_QPS_ERR));
	expect_notification(&the.b);
}

TEST(a_destroyed_cq_takes_its_unread_notification_along)
{
	connect_pair(IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(the.a.cq, 0));
	expect_traffic();
	assert_ok(ibv_destroy_qp(the.a.qp));
	assert_ok(ibv_destroy_cq(the.a.cq));
	assert_false(becomes_readable(the.channel->fd, 0));
}

/* In the error state each receive completes at once. */
static void add_completions(uint64_t first, int count)
{
	struct ibv_recv_wr wr = { .wr_id = first }, *bad;

	assert_ok(set_state(the.a.qp, IBV_QPS_ERR));
	for (; count--; wr.wr_id++)
		assert_ok(ibv_post_recv(the.a.qp, &wr, &bad));
}

static void arm_without_notification(struct side *side)
{
	assert_ok(ibv_req_notify_cq(side->cq, 0));
	assert_false(becomes_readable(the.channel->fd, 0));
}

static void arm_with_notification(struct side *side)
{
	assert_ok(ibv_req_notify_cq(side->cq, 0));
	assert_true(becomes_readable(the.channel->fd, 0));
	expect_notification(side);
}

TEST(arming_notifies_of_completions_that_came_or_were_left_since_the_last_time)
{
	create_qp(&the.a, IBV_QPT_RC);
	add_completions(0, 2);
	arm_with_notification(&the.a);
	expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR);
	arm_with_notification(&the.a);
	expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR);
	add_completions(2, 1);
	expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR);
	arm_without_notification(&the.a);

	/* The usual order of waking, arming and polling costs no second event. */
	add_completions(3, 1);
	expect_notification(&the.a);
	arm_without_notification(&the.a);
}

TEST(resizing_keeps_completions_in_order)
{
	create_qp(&the.a, IBV_QPT_RC);
	add_completions(0, 50);
	for (uint64_t id = 0; id < 40; id++)
		expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR);
	add_completions(50, 40);
	assert_int_equal(ibv_resize_cq(the.a.cq, 10), EINVAL);
	assert_int_equal(ibv_resize_cq(the.a.cq, the.limits.max_cqe + 1), EINVAL);
	assert_ok(ibv_resize_cq(the.a.cq, 1000));
	assert_true(the.a.cq->cqe >= 1000);
	add_completions(90, 950);
	for (uint64_t id = 40; id < 1040; id++)
		assert_int_equal(expect_completion(&the.a, IBV_WC_WR_FLUSH_ERR).wr_id, id);
}

TEST(an_overrun_cq_raises_an_event)
{
	create_qp(&the.a, IBV_QPT_RC);
	add_completions(0, the.a.cq->cqe);
	assert_false(becomes_readable(the.context->async_fd, 0));
	add_completions(0, 1);
	assert_ptr_equal(expect_event(IBV_EVENT_CQ_ERR).element.cq, the.a.cq);
}

/* The body cancels its own thread, and returns its argument if it gets to its end. */
static void expect_to_finish(void *(*body)(void *finished))
{
	pthread_t thread;
	void *result;

	assert_ok(pthread_create(&thread, NULL, body, &the));
	assert_ok(pthread_join(thread, &result));
	assert_ptr_equal(result, &the);
}

static void *work_while_cancelled(void *finished)
{
	struct ibv_wc wc;

	pthread_cancel(pthread_self());
	post(request(IBV_WR_TSO, 1));
	ibv_req_notify_cq(the.a.cq, 0);
	post(request(IBV_WR_RDMA_WRITE, HALF));
	while (!ibv_poll_cq(the.a.cq, 1, &wc))
		;
	return finished;
}

/* A thread that ended inside one would keep the device locked. */
TEST(posting_and_polling_are_no_cancellation_points)
{
	connect_pair(IBV_QPT_RC);
	expect_to_finish(work_while_cancelled);
	expect_traffic();
}

static void *resolve_while_cancelled(void *finished)
{
	struct ibv_ah_attr address = path_to(&the.b).ah_attr;

	address.grh.dgid.raw[15]++;
	pthread_cancel(pthread_self());

	struct ibv_ah *ah = ibv_create_ah(the.pd, &address);

	if (ah)
		ibv_destroy_ah(ah);
	return finished;
}

/* rdma_get_cm_event() waits for one too, holding an event that nobody else could acknowledge. */
TEST(waiting_for_a_neighbour_is_no_cancellation_point)
{
	create_pair(IBV_QPT_UD);
	expect_to_finish(resolve_while_cancelled);
}

TEST(the_first_packet_in_rtr_establishes_communication)
{
	create_pair(IBV_QPT_RC);
	assert_ok(connect_qp(the.a.qp, path_to(&the.b)));
	assert_ok(step_qp(the.b.qp, path_to(&the.a), IBV_QPS_INIT));
	assert_ok(step_qp(the.b.qp, path_to(&the.a), IBV_QPS_RTR));
	expect_traffic();
	assert_ptr_equal(expect_event(IBV_EVENT_COMM_EST).element.qp, the.b.qp);
	expect_traffic();
	assert_false(becomes_readable(the.context->async_fd, 0));
}

TEST(a_shared_queue_reports_its_limit_and_a_qps_last_receive)
{
	struct ibv_srq_init_attr queue = { .attr = { DEPTH, 1, 0 } };
	struct ibv_qp_init_attr init = qp_settings(&the.b, IBV_QPT_RC);
	struct ibv_srq_attr attr = { .srq_limit = 2 };
	struct ibv_recv_wr receive = { 0 }, *bad;

	init.srq = made(ibv_create_srq(the.pd, &queue));
	the.b.qp = made(ibv_create_qp(the.pd, &init));
	create_qp(&the.a, IBV_QPT_RC);
	connect_pair_with(path_to(&the.b));
	assert_int_equal(ibv_post_recv(the.b.qp, &receive, &bad), EINVAL);
	post_receive(&the.b, HALF);
	post_receive(&the.b, HALF);
	assert_ok(ibv_modify_srq(init.srq, &attr, IBV_SRQ_LIMIT));
	expect_traffic();
	assert_false(becomes_readable(the.context->async_fd, 0));
	run(request(IBV_WR_SEND, 1), IBV_WC_SUCCESS);
	expect_completion(&the.b, IBV_WC_SUCCESS);
	assert_ptr_equal(expect_event(IBV_EVENT_SRQ_LIMIT_REACHED).element.srq, init.srq);
	assert_ok(ibv_query_srq(init.srq, &attr));
	assert_int_equal(attr.srq_limit, 0);

	assert_ok(set_state(the.b.qp, IBV_QPS_ERR));
	assert_ptr_equal(expect_event(IBV_EVENT_QP_LAST_WQE_REACHED).element.qp, the.b.qp);
	expect_no_completion(&the.b);
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	assert_ok(ibv_query_rt_values_ex(the.context, &values));
	return values.raw_clock.tv_sec * SECOND + values.raw_clock.tv_nsec;
}

TEST(an_extended_cq_stamps_completions_with_the_devices_clock)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = DEPTH,
		.wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	};
	struct ibv_cq_ex *cq = made(ibv_create_cq_ex(the.context, &init));
	struct ibv_poll_cq_attr poll = { 0 };
	uint64_t before = device_clock();

	the.b.cq = ibv_cq_ex_to_cq(cq);
	connect_pair(IBV_QPT_RC);
	assert_int_equal(ibv_start_poll(cq, &poll), ENOENT);
	post_receive(&the.b, HALF);
	run(request(IBV_WR_SEND, 77), IBV_WC_SUCCESS);
	assert_ok(ibv_start_poll(cq, &poll));
	assert_int_equal(ibv_wc_read_byte_len(cq), 77);
	assert_int_equal(ibv_wc_read_qp_num(cq), the.b.qp->qp_num);
	assert_in_range(ibv_wc_read_completion_ts(cq), before, device_clock());
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

static uint64_t wall_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* Flushed receives complete in one instant, so the least error in reading a clock shows. */
TEST(wall_clock_stamps_never_decrease)
{
	struct ibv_cq_init_attr_ex init = { .cqe = DEPTH,
					    .wc_flags =
						    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK };
	struct ibv_cq_ex *cq = made(ibv_create_cq_ex(the.context, &init));
	uint64_t last = wall_clock() - MILLISECOND;

	the.b.cq = ibv_cq_ex_to_cq(cq);
	create_qp(&the.b, IBV_QPT_RC);
	for (int round = 0; round < 100; round++) {
		assert_ok(step_qp(the.b.qp, path_to(&the.b), IBV_QPS_INIT));
		for (int i = 0; i < DEPTH; i++)
			post_receive(&the.b, 1);
		assert_ok(set_state(the.b.qp, IBV_QPS_ERR));
		assert_ok(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));
		do {
			uint64_t stamp = ibv_wc_read_completion_wallclock_ns(cq);

			assert_in_range(stamp, last, wall_clock());
			last = stamp;
		} while (!ibv_next_poll(cq));
		ibv_end_poll(cq);
		assert_ok(set_state(the.b.qp, IBV_QPS_RESET));
	}
}
