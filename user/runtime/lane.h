/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A lock, an engine, its link and its progress thread. Nothing here ever waits for the daemon. */
#pragma once

#include "base/clock.h"
#include "runtime/contention.h"
#include "runtime/lock.h"
#include "runtime/pump.h"
#include "runtime/thread.h"

/* Something to tell the program, which may wake one of its threads. */
struct notice {
	struct list link;
	void (*deliver)(struct notice *notice);
};

struct lane {
	struct lock lock; /* for all but the last member */
	struct engine engine;
	struct engine_ops ops;
	const struct link_kind *kind;
	struct pump pump;
	struct contention contention;
	bool has_waiter; /* see waiter.h */
	bool shares_cpu; /* more lanes are in use than there are CPUs */
	unsigned int empty_polls; /* in a row */
	bool has_timeout_checks; /* see recovery_list_timeout_checks() */
	void (*call_control)(struct lane *lane); /* for those, or to report the contention */

	/* What wakes the thread, and how the kernel was last told to. */
	int epoll, alarm;
	uint64_t alarm_at;
	bool listens_to_link;

	uint64_t next_audit; /* of whether the program has closed the descriptors; NEVER if none is
				open */
	struct link *lost_link; /* taken from the pump, since it has */

	pthread_t thread;
	bool stopping;
	struct list *deferred; /* notices, while the thread has the lock */
	pthread_mutex_t notifying; /* taken under the lock, and kept while those are delivered */
};

#define lane_of_engine(pointer) container_of(pointer, struct lane, engine)

/* Where a QP, a CQ or an SRQ is, by its member. It stays only while that lane is locked. */
static inline struct lane *lane_holding(struct engine *const *engine)
{
	return lane_of_engine(__atomic_load_n(engine, __ATOMIC_ACQUIRE));
}

static inline struct lane *lane_lock_holding(struct engine *const *engine)
{
	for (;;) {
		struct lane *lane = lane_holding(engine);

		lock_take(&lane->lock);
		if (likely(lane == lane_holding(engine)))
			return lane;
		lock_release(&lane->lock);
	}
}

/* events: the engine's ops that report to the program. The lane supplies the others. */
void lane_init(struct lane *lane, const struct link_kind *kind, const struct engine_ops *events,
	       struct table *keys, struct xroce_client_stats *stats);
/* Takes the link, and starts the thread. On an error it closes the link. */
int lane_start(struct lane *lane, struct link *link, struct memory_link *memory,
	       void (*call_control)(struct lane *lane));
void lane_free(struct lane *lane);
/* In a forked child: lets go of the parent's link and thread. */
void lane_disown(struct lane *lane);

void lane_audit(struct lane *lane);

/* Reads the clock, and does what takes too long to be done in each call. */
static inline void lane_keep_time(struct lane *lane)
{
	lane->engine.now = clock_now();
	threads_outrank_caller_at_times(lane->engine.now);
	if (unlikely(lane->engine.now >= lane->next_audit))
		lane_audit(lane);
}

/* For calls that may complete a request or set a timer, and so need the time. */
static inline void lane_enter(struct lane *lane)
{
	lock_take(&lane->lock);
	lane_keep_time(lane);
}

static inline struct lane *lane_enter_holding(struct engine *const *engine)
{
	struct lane *lane = lane_lock_holding(engine);

	lane_keep_time(lane);
	return lane;
}

void lane_leave(struct lane *lane);

/* Enters the CQ's lane and makes progress. NULL if the CQ is empty and another thread is there. */
struct lane *lane_enter_polling(const struct cq *cq, struct poller *poller);
void lane_leave_polling(struct lane *lane, bool found);

/* As pump_posted(), from within. It may leave the lane between batches, and the QP move on. */
void lane_posted(struct lane *lane, const struct qp *qp, struct doorbell *doorbell, uint32_t first);

/*
 * From outside: takes in what has come, and sends what is ready. They wait a little for a busy
 * link, and hold no lock meanwhile.
 */
void lane_drain(struct lane *lane);
void lane_drain_qp(const struct qp *qp);
/* As link_hurry(), from outside. */
bool lane_hurry(struct lane *lane);

/*
 * From within. The thread delivers it only after leaving: a program that it woke from within would,
 * on the same CPU, preempt it only to wait for its lock.
 */
void lane_notify(struct lane *lane, struct notice *notice);
/* From outside: returns once the notices given so far have been delivered. */
void lane_await_notices(struct lane *lane);
