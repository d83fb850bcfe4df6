/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who moves packets and when: the policy, the pump and the doorbell. */
#include "link/delayed_acks.h"
#include "unit/support/seeded.h"
#include "unit/support/sim_lane.h"

static uint64_t now(const struct lanes *lanes)
{
	return lanes->pair->fabric.now;
}

static void poll_for(struct lanes *lanes, struct sim_lane *lane, uint64_t duration)
{
	for (uint64_t end = now(lanes) + duration; now(lanes) < end; pass_time(lanes, TICK))
		program_poll(lane, lane->end->recv_cq);
}

static void take_over(struct lanes *lanes, struct sim_lane *lane)
{
	for (int polls = 0; lane->pump.policy.state != PROGRAM_DRIVES; polls++) {
		assert_in_range(polls, 0, 1000);
		poll_for(lanes, lane, TICK);
	}
}

static void poll_until_completion(struct lanes *lanes, struct sim_lane *lane, struct cq *cq)
{
	for (int polls = 0; !program_poll(lane, cq); polls++) {
		assert_in_range(polls, 0, 1000);
		pass_time(lanes, TICK);
	}
	expect_status(cq, IBV_WC_SUCCESS);
}

/* From a to b, whose program makes no call. Returns the time until a has its completion. */
static uint64_t time_a_write(struct lanes *lanes)
{
	uint64_t start = now(lanes);

	program_post(&lanes->a, IBV_WR_RDMA_WRITE, 8);
	while (!cq_has_news(lanes->a.end->send_cq)) {
		assert_in_range(now(lanes) - start, 0, SECOND);
		pass_time(lanes, TICK);
	}
	expect_status(lanes->a.end->send_cq, IBV_WC_SUCCESS);
	return now(lanes) - start;
}

#define ROUND_TRIP (2 * LATENCY + 4 * TICK)

static void threads_do_everything_for_programs_that_make_no_call(void **state)
{
	struct lanes *lanes = *state;

	drop_next(lanes->pair, ROCE_WRITE_LAST);
	program_post(&lanes->a, IBV_WR_RDMA_WRITE, MEMORY_SIZE);
	pass_time_until_idle(lanes);

	expect_completion(lanes->a.end->send_cq, IBV_WC_RDMA_WRITE, MEMORY_SIZE);
	expect_bytes_from_peer(lanes->b.end, MEMORY_SIZE);
}

static void thread_never_wakes_while_the_program_polls(void **state)
{
	struct lanes *lanes = *state;

	take_over(lanes, &lanes->b);
	for (int i = 0; i < 100; i++) {
		program_post(&lanes->a, IBV_WR_RDMA_WRITE, MTU);
		poll_for(lanes, &lanes->b, 100 * MICROSECOND);
		expect_completion(lanes->a.end->send_cq, IBV_WC_RDMA_WRITE, MTU);
	}
	assert_int_equal(lanes->b.wakeups, 0);
}

static void thread_never_wakes_during_a_long_burst_of_posts(void **state)
{
	struct lanes *lanes = *state;

	take_over(lanes, &lanes->a);
	for (int i = 0; i < DEPTH; i++) {
		program_post(&lanes->a, IBV_WR_RDMA_WRITE, 8);
		pass_time(lanes, POLICY_WATCHDOG / 20);
	}
	assert_int_equal(lanes->a.wakeups, 0);
}

static void watchdog_relieves_a_program_that_stops_polling(void **state)
{
	struct lanes *lanes = *state;

	take_over(lanes, &lanes->b);
	assert_in_range(time_a_write(lanes), POLICY_WATCHDOG / 4, POLICY_WATCHDOG + ROUND_TRIP);
	assert_in_range(time_a_write(lanes), 0, ROUND_TRIP);
}

static void arming_a_cq_hands_over_at_once(void **state)
{
	struct lanes *lanes = *state;

	take_over(lanes, &lanes->b);
	program_arm(&lanes->b);
	assert_in_range(time_a_write(lanes), 0, ROUND_TRIP);
}

static void program_that_polls_and_then_spins_on_memory_seldom_meets_the_watchdog(void **state)
{
	struct lanes *lanes = *state;
	int late = 0;

	for (int i = 0; i < 1000; i++) {
		poll_for(lanes, &lanes->b, 200 * TICK);
		late += time_a_write(lanes) > ROUND_TRIP;
	}
	/* The credit, a 64th of the time, and one for each 200 messages. */
	assert_in_range(late, 1, 15);
}

static void thread_stays_awake_through_the_gaps_of_a_stream(void **state)
{
	struct lanes *lanes = *state;

	for (int i = 0; i < 100; i++)
		time_a_write(lanes);
	assert_int_equal(lanes->b.wakeups, 1);
}

static void write_too_seldom_for_spinning(struct lanes *lanes, int count)
{
	for (int i = 0; i < count; i++) {
		time_a_write(lanes);
		pass_time(lanes, 2 * MILLISECOND);
	}
}

static void thread_gives_up_spinning_for_packets_that_come_seldom(void **state)
{
	struct lanes *lanes = *state;

	write_too_seldom_for_spinning(lanes, 1000);
	assert_int_equal(lanes->b.wakeups, 1000);
	/* Two turns for each packet, and a 64th of the time and of the credit. */
	assert_in_range(lanes->b.turns, 1000, 2 * 1000 + 2200 * MILLISECOND / TICK / 60);
}

/* Otherwise two event loops that have both given up spinning would never take it up again. */
static void thread_spins_again_for_a_peer_that_must_wake_to_answer(void **state)
{
	const uint64_t two_slow_wake_ups = 70 * MICROSECOND;
	struct lanes *lanes = *state;

	write_too_seldom_for_spinning(lanes, 200);
	lanes->b.wakeups = 0;
	for (int i = 0; i < 1000; i++)
		pass_time(lanes, two_slow_wake_ups - time_a_write(lanes));
	/* Only until the last loss is paid for. */
	assert_in_range(lanes->b.wakeups, 1, 100);
}

static void thread_does_not_spin_beside_a_program_that_calls_and_never_arms(void **state)
{
	struct lanes *lanes = *state;

	program_poll(&lanes->b, lanes->b.end->recv_cq);
	time_a_write(lanes);
	pass_time_until_idle(lanes);
	assert_in_range(lanes->b.turns, 1, 2);
}

static void polls_of_an_armed_cq_never_take_over(void **state)
{
	struct lanes *lanes = *state;

	cq_arm(lanes->b.end->recv_cq, CQ_ARMED);
	poll_for(lanes, &lanes->b, MILLISECOND);
	assert_in_range(time_a_write(lanes), 0, ROUND_TRIP);
}

/* b waits for a message, and re-arms as programs do. Returns whether the wait itself found it. */
static bool wait_for_message(struct lanes *lanes)
{
	post_receive(lanes->b.end, 8);
	program_post(&lanes->a, IBV_WR_SEND, 8);

	bool found = program_wait(lanes, &lanes->b, lanes->b.end->recv_cq);

	program_arm(&lanes->b);
	pass_time(lanes, found ? 0 : ROUND_TRIP);
	expect_status(lanes->b.end->recv_cq, IBV_WC_SUCCESS);
	return found;
}

static void waiter_does_the_work_and_its_thread_never_wakes(void **state)
{
	struct lanes *lanes = *state;

	for (int i = 0; i < 200; i++) {
		assert_true(wait_for_message(lanes));
		pass_time(lanes, ROUND_TRIP);
		expect_status(lanes->a.end->send_cq, IBV_WC_SUCCESS);
	}
	assert_int_equal(lanes->b.wakeups, 0);
}

static void waiter_that_gets_no_event_leaves_the_link_to_the_thread(void **state)
{
	struct lanes *lanes = *state;

	assert_false(program_wait(lanes, &lanes->b, lanes->b.end->recv_cq));
	assert_int_equal(lanes->b.waiters_sleeps, 1);
	assert_in_range(time_a_write(lanes), 0, ROUND_TRIP);
}

static void waiter_that_works_long_on_its_events_seldom_meets_the_watchdog(void **state)
{
	struct lanes *lanes = *state;
	int late = 0;

	for (int i = 0; i < 1000; i++) {
		wait_for_message(lanes);
		pass_time(lanes, ROUND_TRIP);
		expect_status(lanes->a.end->send_cq, IBV_WC_SUCCESS);
		late += time_a_write(lanes) > ROUND_TRIP;
	}
	/* The credit, a 64th of the time, and one for each 200 messages. */
	assert_in_range(late, 1, 15);
}

static void waiter_that_is_back_before_the_watchdog_seldom_keeps_packets_waiting(void **state)
{
	struct lanes *lanes = *state;
	int late = 0;

	for (int i = 0; i < 1000; i++) {
		wait_for_message(lanes);
		pass_time(lanes, ROUND_TRIP);
		expect_status(lanes->a.end->send_cq, IBV_WC_SUCCESS);
		program_post(&lanes->a, IBV_WR_RDMA_READ, 8);
		pass_time(lanes, 300 * MICROSECOND);
		late += !cq_has_news(lanes->a.end->send_cq);
		program_poll(&lanes->b, lanes->b.end->recv_cq);
		pass_time(lanes, ROUND_TRIP);
		expect_status(lanes->a.end->send_cq, IBV_WC_SUCCESS);
	}
	/* The credit, a 64th of the time, and one for each 60 messages. */
	assert_in_range(late, 1, 70);
}

static void post_of_two_batches_sets_no_alarm_for_the_second(void **state)
{
	struct lanes *lanes = *state;

	widen_window(lanes->a.end);
	lanes->a.end->qp->requester.congestion.cwnd *= 2;
	program_post(&lanes->a, IBV_WR_RDMA_WRITE, (TURN_PACKETS + 1) * MTU);
	assert_int_equal(lanes->a.wire.flushes, 2);
	assert_true(lanes->a.rings_at > now(lanes) + ROUND_TRIP);
}

static void full_link_is_tried_again_when_it_says_and_no_sooner(void **state)
{
	struct lanes *lanes = *state;

	lanes->pair->fabric.a.room = 3;
	program_post(&lanes->a, IBV_WR_RDMA_WRITE, 8 * MTU);
	pass_time(lanes, 20 * LINK_RETRY);
	assert_in_range(lanes->a.wire.refusals, 15, 21);

	lanes->pair->fabric.a.room = UNLIMITED;
	pass_time(lanes, LINK_RETRY + ROUND_TRIP);
	expect_completion(lanes->a.end->send_cq, IBV_WC_RDMA_WRITE, 8 * MTU);
}

/* Returns how many posts it took until packets left. */
static uint32_t post_until_sent(struct lanes *lanes, uint32_t length, bool signalled)
{
	struct ibv_send_wr wr = request(lanes->a.end, IBV_WR_RDMA_WRITE, length);
	uint32_t flushes = lanes->a.wire.flushes, posts = 0;

	wr.send_flags = signalled ? IBV_SEND_SIGNALED : 0;
	for (; lanes->a.wire.flushes == flushes; posts++)
		program_submit(&lanes->a, wr);
	return posts;
}

static void busy_qp_gathers_a_batch_and_an_idle_one_sends_at_once(void **state)
{
	struct lanes *lanes = *state;

	widen_window(lanes->a.end);
	take_over(lanes, &lanes->a);
	assert_int_equal(post_until_sent(lanes, 8, true), 1);
	assert_int_equal(post_until_sent(lanes, 8, true), BATCH_PACKETS);
	assert_int_equal(post_until_sent(lanes, BATCH_BYTES / 4, true), 4);
}

static void program_that_may_sleep_has_a_few_posts_sent_at_once_and_then_gathers(void **state)
{
	struct lanes *lanes = *state;

	widen_window(lanes->a.end);
	for (int i = 0; i < 4; i++)
		assert_int_equal(post_until_sent(lanes, 8, true), 1);
	assert_int_equal(post_until_sent(lanes, 8, true), BATCH_PACKETS);
}

static void thread_sends_what_was_gathered_though_no_ack_comes(void **state)
{
	struct lanes *lanes = *state;

	widen_window(lanes->a.end);
	lanes->b.dead = true;
	for (int i = 0; i < 6; i++)
		program_post(&lanes->a, IBV_WR_RDMA_WRITE, 8);
	assert_int_equal(count_sent(lanes->pair, ROCE_WRITE_ONLY), 4);
	pass_time(lanes, 60 * MICROSECOND);
	assert_int_equal(count_sent(lanes->pair, ROCE_WRITE_ONLY), 6);
}

static void unreliable_qp_gathers_only_rapid_posts(void **state)
{
	struct lanes *lanes = *state;

	lanes->a.end->qp->service = lanes->b.end->qp->service = ROCE_UC;
	for (int i = 0; i < 10; i++) {
		pass_time(lanes, 20 * MICROSECOND);
		assert_int_equal(post_until_sent(lanes, 8, false), 1);
	}
	for (int i = 0; i < 3; i++)
		assert_int_equal(post_until_sent(lanes, 8, false), 1);
	assert_int_equal(post_until_sent(lanes, 8, false), BATCH_PACKETS);
}

static void signalled_request_after_many_others_leaves_at_once(void **state)
{
	struct lanes *lanes = *state;

	widen_window(lanes->a.end);
	take_over(lanes, &lanes->a);
	post_until_sent(lanes, 8, false);
	assert_int_equal(post_until_sent(lanes, 8, false), BATCH_PACKETS);
	assert_int_equal(post_until_sent(lanes, 8, true), 1);
}

static void gather_one_request(struct lanes *lanes)
{
	uint32_t before = count_sent(lanes->pair, ROCE_WRITE_ONLY);

	pass_time_until_idle(lanes);
	take_over(lanes, &lanes->a);
	program_post(&lanes->a, IBV_WR_RDMA_WRITE, 8);
	program_post(&lanes->a, IBV_WR_RDMA_WRITE, 8);
	assert_int_equal(count_sent(lanes->pair, ROCE_WRITE_ONLY), before + 1);
}

static void gathered_posts_leave_at_a_poll_at_arming_or_by_the_watchdog(void **state)
{
	struct lanes *lanes = *state;

	gather_one_request(lanes);
	program_poll(&lanes->a, lanes->a.end->recv_cq);
	assert_int_equal(count_sent(lanes->pair, ROCE_WRITE_ONLY), 2);

	gather_one_request(lanes);
	program_arm(&lanes->a);
	assert_int_equal(count_sent(lanes->pair, ROCE_WRITE_ONLY), 4);

	gather_one_request(lanes);
	pass_time(lanes, POLICY_WATCHDOG + TICK);
	assert_int_equal(count_sent(lanes->pair, ROCE_WRITE_ONLY), 6);
}

static void receive_at_b(struct lanes *lanes)
{
	post_receive(lanes->b.end, 8);
	program_post(&lanes->a, IBV_WR_SEND, 8);
	poll_until_completion(lanes, &lanes->b, lanes->b.end->recv_cq);
}

/* b answers one message at once, and has just seen the next. */
static void make_b_delay_an_ack(struct lanes *lanes)
{
	take_over(lanes, &lanes->b);
	receive_at_b(lanes);
	program_post(&lanes->b, IBV_WR_RDMA_WRITE, 8);
	poll_until_completion(lanes, &lanes->b, lanes->b.end->send_cq);
	expect_completion(lanes->a.end->send_cq, IBV_WC_SEND, 8);
	assert_int_equal(lanes->pair->fabric.b.link.held_acks, 0);

	receive_at_b(lanes);
	assert_int_equal(lanes->pair->fabric.b.link.held_acks, 1);
	pass_time(lanes, ROUND_TRIP);
	expect_nothing(lanes->a.end->send_cq);
}

static void expect_ack_at_a_within(struct lanes *lanes, uint64_t time)
{
	pass_time(lanes, time);
	expect_completion(lanes->a.end->send_cq, IBV_WC_SEND, 8);
}

static void delayed_ack_leaves_behind_the_reply_in_one_batch(void **state)
{
	struct lanes *lanes = *state;

	make_b_delay_an_ack(lanes);

	uint32_t sent = lanes->pair->fabric.sent, flushes = lanes->b.wire.flushes;

	program_post(&lanes->b, IBV_WR_RDMA_WRITE, 8);
	assert_int_equal(nth_sent(lanes->pair, ANY_OPCODE, sent)->headers.opcode, ROCE_WRITE_ONLY);
	assert_int_equal(nth_sent(lanes->pair, ANY_OPCODE, sent + 1)->headers.opcode, ROCE_ACK);
	assert_int_equal(lanes->b.wire.flushes, flushes + 1);
	expect_ack_at_a_within(lanes, ROUND_TRIP);
}

static void program_that_polls_without_replying_has_no_more_acks_delayed(void **state)
{
	struct lanes *lanes = *state;

	make_b_delay_an_ack(lanes);
	program_poll(&lanes->b, lanes->b.end->recv_cq);
	expect_ack_at_a_within(lanes, ROUND_TRIP);

	receive_at_b(lanes);
	expect_ack_at_a_within(lanes, ROUND_TRIP);
	assert_int_equal(lanes->pair->fabric.b.link.held_acks, 1);
}

static void delayed_ack_leaves_when_the_program_arms_a_cq(void **state)
{
	struct lanes *lanes = *state;

	make_b_delay_an_ack(lanes);
	program_arm(&lanes->b);
	expect_ack_at_a_within(lanes, ROUND_TRIP);
}

static void delayed_ack_leaves_by_the_watchdog(void **state)
{
	make_b_delay_an_ack(*state);
	expect_ack_at_a_within(*state, POLICY_WATCHDOG + ROUND_TRIP);
}

/* As an event loop: the thread takes the message in, and the program arms, polls and may reply. */
static void receive_by_thread(struct lanes *lanes)
{
	post_receive(lanes->b.end, 8);
	program_post(&lanes->a, IBV_WR_SEND, 8);
	pass_time(lanes, ROUND_TRIP / 2);
	program_arm(&lanes->b);
	assert_true(program_poll(&lanes->b, lanes->b.end->recv_cq));
	expect_status(lanes->b.end->recv_cq, IBV_WC_SUCCESS);
	assert_false(program_poll(&lanes->b, lanes->b.end->recv_cq));
}

static void thread_delays_an_ack_for_an_event_loops_reply_but_not_for_long(void **state)
{
	struct lanes *lanes = *state;

	for (int i = 0; i < 3; i++) {
		uint32_t flushes = lanes->b.wire.flushes;

		receive_by_thread(lanes);
		program_post(&lanes->b, IBV_WR_RDMA_WRITE, 8);
		assert_int_equal(lanes->b.wire.flushes - flushes, i ? 1 : 2);
		expect_ack_at_a_within(lanes, ROUND_TRIP);
	}
	receive_by_thread(lanes);
	expect_ack_at_a_within(lanes, 50 * MICROSECOND + ROUND_TRIP);
	receive_by_thread(lanes);
	expect_ack_at_a_within(lanes, ROUND_TRIP);
	assert_int_equal(lanes->pair->fabric.b.link.held_acks, 3);
}

static void program_that_answers_every_other_message_seldom_delays_an_ack(void **state)
{
	struct lanes *lanes = *state;
	int late = 0;

	for (int i = 0; i < 1000; i++) {
		receive_by_thread(lanes);
		program_post(&lanes->b, IBV_WR_RDMA_WRITE, 8);
		expect_ack_at_a_within(lanes, ROUND_TRIP);

		receive_by_thread(lanes);
		pass_time(lanes, ROUND_TRIP);
		late += !cq_has_news(lanes->a.end->send_cq);
		for (uint64_t end = now(lanes) + POLICY_WATCHDOG;
		     !cq_has_news(lanes->a.end->send_cq) && now(lanes) < end;)
			pass_time(lanes, TICK);
		expect_ack_at_a_within(lanes, 0);
		expect_status(lanes->b.end->send_cq, IBV_WC_SUCCESS);
	}
	/* The credit, a 64th of the time, and one for each ten replies. */
	assert_in_range(late, 1, 220);
}

/* Each batch brings requests, and the program answers some. Another QP's may never be. */
static void busy_program_lets_its_delayed_acks_go_each_millisecond(void **state)
{
	struct policy policy;
	uint64_t released_at = SECOND;
	int delayed = 0;

	(void)state;
	policy_init(&policy);
	for (uint64_t time = SECOND; time < SECOND + 10 * MILLISECOND; time += 10 * TICK) {
		policy_polled(&policy, time, (struct poll){ 0 });
		policy_received(&policy, time, (struct intake){ 2, .owes_acks = true });
		delayed += policy.delays_acks;
		if (!policy.delays_acks)
			released_at = time;
		assert_in_range(time - released_at, 0, POLICY_WATCHDOG);
		policy_posted(&policy, time + TICK, true);
	}
	assert_in_range(delayed, 980, 1000);
}

static void delayed_ack_outlives_its_process(void **state)
{
	struct lanes *lanes = *state;

	make_b_delay_an_ack(lanes);
	lanes->b.dead = true;
	assert_int_equal(delayed_acks_send(&lanes->b.delayed_acks, &lanes->b.wire.link), 1);
	link_flush(&lanes->b.wire.link, now(lanes));
	expect_ack_at_a_within(lanes, ROUND_TRIP);
}

/* As ib_write_lat: it spins on its memory, answers with a WRITE, and polls until that completes. */
struct spinner {
	struct sim_lane *lane;
	uint64_t answered;
	bool polling;
};

static void take_step(struct spinner *spinner)
{
	struct sim_lane *lane = spinner->lane;

	if (!spinner->polling && lane->end->host->counters.rx_write_requests > spinner->answered) {
		spinner->answered++;
		spinner->polling = true;
		program_post(lane, IBV_WR_RDMA_WRITE, 8);
	} else if (spinner->polling && program_poll(lane, lane->end->send_cq)) {
		expect_status(lane->end->send_cq, IBV_WC_SUCCESS);
		spinner->polling = false;
	}
}

static void programs_that_spin_on_memory_answer_each_other_without_their_threads(void **state)
{
	struct lanes *lanes = *state;
	struct spinner a = { &lanes->a, .polling = true }, b = { .lane = &lanes->b };
	uint64_t seed = 1, start = now(lanes);

	program_post(&lanes->a, IBV_WR_RDMA_WRITE, 8);
	while (a.answered < 5000) {
		take_step(&a);
		/* Now and then b is too late for its ACK to wait. */
		if (!b.polling && seeded_one_in(&seed, 1000))
			pass_time(lanes, 30 * MICROSECOND);
		take_step(&b);
		pass_time(lanes, TICK);
	}
	assert_in_range(lanes->a.wakeups + lanes->b.wakeups, 0, 500);
	assert_in_range(now(lanes) - start, 0, 5000 * ROUND_TRIP * 5 / 4);
}

/* As ib_send_lat on a link that splits GSO buffers, where its ACK comes before the next message. */
static void program_that_once_left_work_lying_and_polls_on_keeps_its_thread_asleep(void **state)
{
	struct lanes *lanes = *state;
	struct sim_lane *b = &lanes->b;

	take_over(lanes, &lanes->a);
	take_over(lanes, b);
	time_a_write(lanes);
	poll_for(lanes, b, 3 * POLICY_WATCHDOG);
	b->wakeups = 0;
	for (int i = 0; i < 200; i++) {
		post_receive(b->end, 8);
		program_post(&lanes->a, IBV_WR_SEND, 8);
		program_poll(&lanes->a, lanes->a.end->recv_cq);
		poll_until_completion(lanes, b, b->end->recv_cq);
		program_post(b, IBV_WR_RDMA_WRITE, 8);
		for (; !program_poll(b, b->end->send_cq); pass_time(lanes, TICK))
			program_poll(&lanes->a, lanes->a.end->recv_cq);
		expect_status(b->end->send_cq, IBV_WC_SUCCESS);
		poll_until_completion(lanes, &lanes->a, lanes->a.end->send_cq);
		poll_for(lanes, b, 10 * TICK);
	}
	assert_in_range(b->wakeups, 0, 5);
}

/* As MPI, whose READ completes, and which then tells its peer so and polls on. */
static void post_that_answers_no_message_is_no_sign_of_spinning_on_memory(void **state)
{
	struct lanes *lanes = *state;
	struct sim_lane *b = &lanes->b;

	take_over(lanes, b);
	time_a_write(lanes);
	poll_for(lanes, b, 3 * POLICY_WATCHDOG);
	post_receive(b->end, 8);
	program_post(&lanes->a, IBV_WR_SEND, 8);
	poll_until_completion(lanes, b, b->end->recv_cq);
	b->wakeups = 0;
	for (int i = 0; i < 200; i++) {
		program_post(b, IBV_WR_RDMA_READ, 8);
		poll_until_completion(lanes, b, b->end->send_cq);
	}
	assert_in_range(b->wakeups, 0, 5);
}

static void steady_program_that_lost_its_cpu_takes_over_at_its_next_poll(void **state)
{
	struct lanes *lanes = *state;
	struct sim_lane *b = &lanes->b;

	take_over(lanes, b);
	poll_for(lanes, b, 20 * POLICY_WATCHDOG);
	time_a_write(lanes);
	assert_int_not_equal(b->pump.policy.state, PROGRAM_DRIVES);
	poll_for(lanes, b, TICK);
	assert_int_equal(b->pump.policy.state, PROGRAM_DRIVES);
}

/* A duplicate, which has no other effect. Returns whether the QP then offers whole GSO buffers. */
static bool offers_after(struct qp *qp, uint32_t length, bool in_whole_gso, bool split_from_gso)
{
	struct rx_packet packet = { .headers = { .opcode = ROCE_RC | ROCE_SEND_MIDDLE,
						 .pkey = ROCE_DEFAULT_PKEY,
						 .dest_qp = qp_number(qp),
						 .psn = (qp->responder.expected - 1) &
							ROCE_PSN_MASK },
				    .flags = IS_SEND,
				    .length = length,
				    .in_whole_gso = in_whole_gso,
				    .split_from_gso = split_from_gso };

	memcpy(packet.sgid, qp->attr.ah_attr.grh.dgid.raw, sizeof(packet.sgid));
	engine_receive(qp->engine, &packet);
	return qp->gets_whole_gso;
}

static bool offers_after_full_packet(struct qp *qp, bool in_whole_gso)
{
	return offers_after(qp, qp->mtu, in_whole_gso, false);
}

static void short_packet_split_off_a_padded_gso_buffer_ends_the_offer(void **state)
{
	struct qp *qp = ((struct lanes *)*state)->b.end->qp;

	assert_true(offers_after_full_packet(qp, true));
	assert_false(offers_after(qp, 8, false, true));
	assert_false(offers_after_full_packet(qp, true));
}

/*
 * Without the offer, each 64 KiB leaves as a GSO buffer and a lone packet, which would withdraw it
 * again.
 */
static void one_packet_left_over_from_a_gso_buffer_does_not_withdraw_the_offer(void **state)
{
	struct qp *qp = ((struct lanes *)*state)->b.end->qp;

	assert_false(offers_after_full_packet(qp, false));
	assert_true(offers_after_full_packet(qp, true));
	assert_true(offers_after_full_packet(qp, false));
	assert_false(offers_after_full_packet(qp, false));
}

static void reset_forgets_the_gso_buffers_of_the_last_peer(void **state)
{
	struct end *end = ((struct lanes *)*state)->b.end;

	assert_true(offers_after_full_packet(end->qp, true));
	move_to(end, IBV_QPS_RESET);
	raise_qp(end->qp, IBV_QPS_RTS, &end->attr);

	assert_false(offers_after_full_packet(end->qp, false));
}

struct program {
	struct lanes *lanes;
	struct sim_lane *lane;
	uint32_t posted, completed;
};

static void post_at_random(struct program *program, uint64_t *seed)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	enum ibv_wr_opcode opcode = opcodes[seeded_below(seed, ARRAY_SIZE(opcodes))];
	uint32_t length = seeded_one_in(seed, 10) ? seeded_below(seed, 100 * MTU) : 8;

	if (program->posted - program->completed == DEPTH)
		return;
	if (opcode == IBV_WR_SEND)
		post_receive(program->lane->end->peer, length);
	program_post(program->lane, opcode, length);
	program->posted++;
}

static void read_completions(struct program *program)
{
	struct end *end = program->lane->end;

	for (; cq_has_news(end->send_cq); program->completed++)
		expect_status(end->send_cq, IBV_WC_SUCCESS);
	while (cq_has_news(end->recv_cq))
		expect_status(end->recv_cq, IBV_WC_SUCCESS);
}

/* Mostly polls, so that each state is reached, and often answers what a poll found. */
static void call_at_random(struct program *program, uint64_t *seed)
{
	struct sim_lane *lane = program->lane;
	bool asked = program_poll(lane, lane->end->recv_cq);

	read_completions(program);
	if (seeded_one_in(seed, asked ? 2 : 100))
		post_at_random(program, seed);
	if (seeded_one_in(seed, 500))
		program_arm(lane);
	if (seeded_one_in(seed, 1000))
		program_wait(program->lanes, lane, lane->end->recv_cq);
	if (seeded_one_in(seed, 50))
		lane->end->host->room = seeded_one_in(seed, 5) ? seeded_below(seed, 3) : UNLIMITED;
}

/* A packet that lay forgotten would be sent again after a while, so none may be. */
static void no_order_of_calls_leaves_work_lying(void **state)
{
	struct lanes *lanes = *state;
	struct program a = { lanes, .lane = &lanes->a }, b = { lanes, .lane = &lanes->b };
	struct fabric *fabric = &lanes->pair->fabric;
	uint64_t seed = 1;

	for (int episode = 0; episode < 300; episode++) {
		for (uint32_t calls = seeded_below(&seed, 2000); calls; calls--) {
			call_at_random(seeded_one_in(&seed, 2) ? &a : &b, &seed);
			pass_time(lanes, seeded_one_in(&seed, 1000)
						 ? seeded_below(&seed, MILLISECOND)
						 : TICK);
		}
		fabric->a.room = fabric->b.room = UNLIMITED;
		pass_time_until_idle(lanes);
		/* So that the thread forgets how these programs left work lying. */
		pass_time(lanes, SECOND);
		read_completions(&a);
		read_completions(&b);
		assert_int_equal(a.completed, a.posted);
		assert_int_equal(b.completed, b.posted);
	}
	for (int i = 0; i < 2; i++) {
		const struct host *host = i ? &fabric->a : &fabric->b;

		assert_int_equal(host->counters.retransmitted_pkts + host->counters.loss_probes, 0);
		assert_in_range(host->link.held_acks, 100, UINT32_MAX);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		lanes_test(threads_do_everything_for_programs_that_make_no_call),
		lanes_test(thread_never_wakes_while_the_program_polls),
		lanes_test(thread_never_wakes_during_a_long_burst_of_posts),
		lanes_test(watchdog_relieves_a_program_that_stops_polling),
		lanes_test(arming_a_cq_hands_over_at_once),
		lanes_test(program_that_polls_and_then_spins_on_memory_seldom_meets_the_watchdog),
		lanes_test(thread_stays_awake_through_the_gaps_of_a_stream),
		lanes_test(thread_gives_up_spinning_for_packets_that_come_seldom),
		lanes_test(thread_spins_again_for_a_peer_that_must_wake_to_answer),
		lanes_test(thread_does_not_spin_beside_a_program_that_calls_and_never_arms),
		lanes_test(polls_of_an_armed_cq_never_take_over),
		lanes_test(waiter_does_the_work_and_its_thread_never_wakes),
		lanes_test(waiter_that_gets_no_event_leaves_the_link_to_the_thread),
		lanes_test(waiter_that_works_long_on_its_events_seldom_meets_the_watchdog),
		lanes_test(waiter_that_is_back_before_the_watchdog_seldom_keeps_packets_waiting),
		lanes_test(post_of_two_batches_sets_no_alarm_for_the_second),
		lanes_test(full_link_is_tried_again_when_it_says_and_no_sooner),
		lanes_test(busy_qp_gathers_a_batch_and_an_idle_one_sends_at_once),
		lanes_test(program_that_may_sleep_has_a_few_posts_sent_at_once_and_then_gathers),
		lanes_test(thread_sends_what_was_gathered_though_no_ack_comes),
		lanes_test(unreliable_qp_gathers_only_rapid_posts),
		lanes_test(signalled_request_after_many_others_leaves_at_once),
		lanes_test(gathered_posts_leave_at_a_poll_at_arming_or_by_the_watchdog),
		lanes_test(delayed_ack_leaves_behind_the_reply_in_one_batch),
		lanes_test(program_that_polls_without_replying_has_no_more_acks_delayed),
		lanes_test(delayed_ack_leaves_when_the_program_arms_a_cq),
		lanes_test(delayed_ack_leaves_by_the_watchdog),
		lanes_test(thread_delays_an_ack_for_an_event_loops_reply_but_not_for_long),
		lanes_test(program_that_answers_every_other_message_seldom_delays_an_ack),
		cmocka_unit_test(busy_program_lets_its_delayed_acks_go_each_millisecond),
		lanes_test(delayed_ack_outlives_its_process),
		lanes_test(programs_that_spin_on_memory_answer_each_other_without_their_threads),
		lanes_test(program_that_once_left_work_lying_and_polls_on_keeps_its_thread_asleep),
		lanes_test(post_that_answers_no_message_is_no_sign_of_spinning_on_memory),
		lanes_test(steady_program_that_lost_its_cpu_takes_over_at_its_next_poll),
		lanes_test(one_packet_left_over_from_a_gso_buffer_does_not_withdraw_the_offer),
		lanes_test(short_packet_split_off_a_padded_gso_buffer_ends_the_offer),
		lanes_test(reset_forgets_the_gso_buffers_of_the_last_peer),
		lanes_test(no_order_of_calls_leaves_work_lying),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
