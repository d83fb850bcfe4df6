/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Notices that threads get in each other's way on a lane, and which of them each CQ is for. */
#pragma once

#include "base/util.h"

/* What refuses one, such as a quota, tends to last. */
#define PAUSE_AFTER_FAILED_MOVE (30 * SECOND)

/* Of a CQ. A thread is any address that is its own. */
struct poller {
	const void *thread;
	uint64_t since, polled_at;
	uint64_t stays_until; /* its move has failed */
};

/* Of a lane. */
struct contention {
	const void *thread; /* the last that polled */
	uint64_t since;
	uint64_t polls, changes; /* of the thread */
	uint64_t not_before, pause;
	bool is_reported;
};

bool contention_note_change(struct contention *contention, const void *thread, uint64_t now);

/* True when somebody should look into it, and then not again before contention_answer(). */
static inline bool contention_note_poll(struct contention *contention, struct poller *poller,
					const void *thread, uint64_t now)
{
	if (unlikely(poller->thread != thread))
		*poller = (struct poller){ thread, now, now, 0 };
	poller->polled_at = now;
	contention->polls++;
	return unlikely(contention->thread != thread) &&
	       contention_note_change(contention, thread, now);
}

/* The more reports in a row change nothing, the longer the next one waits. */
void contention_answer(struct contention *contention, uint64_t now, bool relieved);

/* Whether the CQ has been polled of late, and whether by one thread alone. */
bool poller_is_active(const struct poller *poller, uint64_t now);
bool poller_is_steady(const struct poller *poller, uint64_t now);
