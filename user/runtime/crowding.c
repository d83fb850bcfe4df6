/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/crowding.h"

#define MEMORY SECOND
/* Many time slices, so that threads which take turns on one CQ never seem to own it. */
#define STEADY (100 * MILLISECOND)

enum {
	/* Within MEMORY. Below these, a lane of its own would gain a thread nothing. */
	LEAST_CHANGES = 8,
	LEAST_POLLS = 1024,
};

bool crowding_note_change(struct crowding *crowding, const void *thread, uint64_t now)
{
	crowding->thread = thread;
	if (now - crowding->since > MEMORY) {
		crowding->since = now;
		crowding->polls = crowding->changes = 0;
	}
	if (++crowding->changes < LEAST_CHANGES || crowding->polls < LEAST_POLLS ||
	    now < crowding->not_before || crowding->is_reported)
		return false;
	crowding->is_reported = true;
	return true;
}

void crowding_answer(struct crowding *crowding, uint64_t now, bool relieved)
{
	crowding->pause = relieved ? 0 : MIN(2 * crowding->pause + STEADY, MEMORY);
	crowding->not_before = now + crowding->pause;
	crowding->is_reported = false;
}

bool poller_is_active(const struct poller *poller, uint64_t now)
{
	return poller->thread && now - poller->polled_at < MEMORY;
}

bool poller_is_steady(const struct poller *poller, uint64_t now)
{
	return now - poller->since >= STEADY;
}
