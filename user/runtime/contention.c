/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/contention.h"

#define MEMORY SECOND
/* Many time slices, so that threads which take turns on one CQ never seem to own it. */
#define STEADY (100 * MILLISECOND)

enum {
	/* Within MEMORY. Below these, a lane of its own would gain a thread nothing. */
	LEAST_CHANGES = 8,
	LEAST_POLLS = 1024,
};

bool contention_note_change(struct contention *contention, const void *thread, uint64_t now)
{
	contention->thread = thread;
	if (now - contention->since > MEMORY) {
		contention->since = now;
		contention->polls = contention->changes = 0;
	}
	if (++contention->changes < LEAST_CHANGES || contention->polls < LEAST_POLLS ||
	    now < contention->not_before || contention->is_reported)
		return false;
	contention->is_reported = true;
	return true;
}

void contention_answer(struct contention *contention, uint64_t now, bool relieved)
{
	contention->pause = relieved ? 0 : MIN(2 * contention->pause + STEADY, MEMORY);
	contention->not_before = now + contention->pause;
	contention->is_reported = false;
}

bool poller_is_active(const struct poller *poller, uint64_t now)
{
	return poller->thread && now - poller->polled_at < MEMORY;
}

bool poller_is_steady(const struct poller *poller, uint64_t now)
{
	return now - poller->since >= STEADY;
}
