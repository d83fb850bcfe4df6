/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/waiter.h"

#include <poll.h>

#include "runtime/lane.h"

/* It leaves the lane. Another thread may raise the event, so the queue's descriptor counts too. */
static __attribute__((noinline)) void sleep_on_link(struct lane *lane,
						    const struct event_queue *queue, uint64_t until)
{
	const struct link_traits *link = &lane->pump.link->traits;
	struct pollfd fds[2 + XROCE_MAX_DIRECT_QUEUES] = { { event_queue_fd(queue), POLLIN, 0 } };
	struct timespec limit = to_timespec(until - lane->engine.now);
	unsigned long count = 1 + link->socket_count;

	for (unsigned int i = 1; i < count; i++)
		fds[i] = (struct pollfd){ link->sockets[i - 1], POLLIN, 0 };
	lane_leave(lane);
	syscall(SYS_ppoll, fds, count, &limit, NULL, 0UL);
}

/* From within. True if an event has come, and the policy still has this thread in charge. */
static bool work_until_event(struct lane *lane, const struct event_queue *queue)
{
	uint64_t until = lane->engine.now + POLICY_LONGEST_WAIT;
	enum policy_step step;

	while (pump_take_waiters_turn(&lane->pump, &step) && lane->engine.now < until) {
		if (event_queue_has_events(queue))
			return step != STEP_SLEEP;
		if (step == STEP_SLEEP) {
			sleep_on_link(lane, queue, until);
		} else {
			lane_leave(lane);
			if (step == STEP_SPIN)
				sched_yield();
		}
		lane_enter(lane);
	}
	return false;
}

void waiter_moves_packets(void *source, const struct event_queue *queue)
{
	struct lane *lane = source;

	lane_enter(lane);
	if (!lane->has_waiter) {
		lane->has_waiter = true;
		/* The sleepers' packets must not wait while this thread is busy with its event. */
		if (!work_until_event(lane, queue) || event_queues_have_sleepers())
			pump_hand_over(&lane->pump);
		lane->has_waiter = false;
	}
	lane_leave(lane);
}
