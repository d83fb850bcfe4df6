/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* When to try again to send: ever more slowly, so that a link that is down costs no CPU. */
#pragma once

#include "base/util.h"

#define SHORTEST_RETRY (50 * MICROSECOND)
#define LONGEST_RETRY (100 * MILLISECOND)

struct backoff {
	uint64_t stuck_since, retry_at;
};

static inline void backoff_end(struct backoff *backoff)
{
	backoff->stuck_since = backoff->retry_at = NEVER;
}

static inline void backoff_extend(struct backoff *backoff, uint64_t now)
{
	backoff->stuck_since = MIN(backoff->stuck_since, now);
	backoff->retry_at =
		now + MIN(SHORTEST_RETRY + (now - backoff->stuck_since) / 256, LONGEST_RETRY);
}
