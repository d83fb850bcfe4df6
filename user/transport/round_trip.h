/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a reliable QP knows of the time that an answer takes. Times are nanoseconds. */
#pragma once

#include "base/util.h"

struct round_trip {
	uint32_t smoothed, variation, latest; /* 0 until the first measurement */
	uint32_t least;
	/*
	 * From a packet's first sending to an answer that may be for a later copy. It stands in
	 * until the next measurement, which needs a packet that is not sent again too early.
	 */
	uint32_t at_most : 31;
	bool believed_in_full : 1; /* at_most is such a time, and not a step towards it */
};

/*
 * The least round trips to recent peers. A QP that joins busy ones only ever measures their queue,
 * and would take it for distance.
 */
struct peer_distances {
	struct peer_distance {
		uint32_t hash, least;
		uint64_t expires;
	} peers[64];
};

void round_trip_measured(struct round_trip *trip, uint64_t time);
void round_trip_bounded(struct round_trip *trip, uint64_t time);

/* Those after a probe only ever grow, so the quick ones after a NAK are needed to bring it down. */
static inline bool round_trip_wants_bounds(const struct round_trip *trip)
{
	return !trip->smoothed || trip->at_most;
}

/* After a measurement: the QP and the table both take the lesser of what they know. */
void round_trip_share(struct round_trip *trip, struct peer_distances *distances,
		      const uint8_t gid[16], uint64_t now);

/* An answer that takes longer than this is unlikely to come. 0 if nothing is known. */
uint64_t round_trip_patience(const struct round_trip *trip);
/* Whether the last packet that was timed waited in a queue. */
bool round_trip_shows_queue(const struct round_trip *trip);
/* Whether it met none, where most packets wait for long. */
bool round_trip_found_no_queue(const struct round_trip *trip);
