/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A thread that waits for an event, on a real lane whose link brings no packets. */
#include "runtime/waiter.h"

#include <poll.h>
#include <signal.h>

#include "runtime/lane.h"
#include "unit/support/unit.h"

static struct lane lane;
static struct event_queue *queue;
static struct list event;
static unsigned int turns;
static void (*in_first_turn)(void);

static unsigned int receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	(void)link, (void)now, (void)receiver, (void)context;
	if (!turns++)
		in_first_turn();
	return 0;
}

static uint64_t deadline(__attribute__((unused)) const struct link *link)
{
	return NEVER;
}

static int set_up(__attribute__((unused)) void **state)
{
	static const struct link_ops ops = { .receive = receive, .deadline = deadline };
	static struct link link = { .ops = &ops };
	static struct xroce_client_stats stats;

	lane_init(&lane, NULL, &(struct engine_ops){ 0 }, NULL, &stats);
	pump_connect(&lane.pump, &link);
	queue = event_queue_create();
	event_queue_set_source(queue, waiter_moves_packets, &lane);
	list_init(&event);
	turns = 0;
	return 0;
}

static void raise_event(void)
{
	event_queue_push(queue, &event, NULL, 0);
}

/* As when another thread's call raises it, and the waiter has no reason to spin. */
static void event_that_comes_without_a_packet_ends_the_wait_at_once(void **state)
{
	(void)state;
	in_first_turn = raise_event;
	assert_ptr_equal(event_queue_pop(queue, NULL, NULL), &event);
	assert_int_equal(turns, 1);
	assert_true(pump_listens_to_link(&lane.pump));
	event_queue_destroy(queue);
}

static sigjmp_buf before_the_wait;

static void jump_out(int number)
{
	siglongjmp(before_the_wait, number);
}

static void raise_signal(void)
{
	raise(SIGUSR1);
}

static void handler_that_jumps_out_of_a_wait_leaves_the_queue_usable(void **state)
{
	(void)state;
	in_first_turn = raise_signal;
	signal(SIGUSR1, jump_out);
	if (!sigsetjmp(before_the_wait, true)) {
		event_queue_pop(queue, NULL, NULL);
		fail();
	}
	assert_true(pump_listens_to_link(&lane.pump));

	raise_event();
	assert_int_equal(poll(&(struct pollfd){ event_queue_fd(queue), POLLIN, 0 }, 1, 10000), 1);
	assert_ptr_equal(event_queue_pop(queue, NULL, NULL), &event);
	/* As ibv_destroy_cq() does. */
	event_queue_clear_source(queue);
	event_queue_destroy(queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(event_that_comes_without_a_packet_ends_the_wait_at_once,
				       set_up),
		cmocka_unit_test_setup(handler_that_jumps_out_of_a_wait_leaves_the_queue_usable,
				       set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
