/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a reliable QP knows of the time that an answer takes. Times are nanoseconds. */
#pragma once

#include "base/util.h"

/* So many packets make no queue to speak of, and a QP with no more is probably one of a crowd. */
enum {
	FEW_PACKETS = 16
};

struct round_trip {
	uint32_t smoothed, variation, latest; /* 0 until the first measurement */
	uint32_t least;
	uint16_t period; /* of the last measurement */
	bool draining; /* the QP sends one packet at a time, until the next measurement */
	bool timed_alone; /* the lane had few packets in flight when the timed one left */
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
		uint32_t least_of_period;
		uint16_t period;
		bool renewed; /* in this period */
	} peers[64];
};

void round_trip_measured(struct round_trip *trip, uint64_t time);
void round_trip_bounded(struct round_trip *trip, uint64_t time);

/* Those after a probe only ever grow, so the quick ones after a NAK are needed to bring it down. */
static inline bool round_trip_wants_bounds(const struct round_trip *trip)
{
	return !trip->smoothed || trip->at_most;
}

/*
 * After a measurement: the QP and the table both take the lesser of what they know. A path may grow
 * longer, but so may a queue. So where a period begins with a delay, QPs drain their queue, as in
 * BBR's ProbeRTT. If that empties the lane, only this period's measurements count from then on.
 */
void round_trip_update_least(struct round_trip *trip, struct peer_distances *distances,
			     const uint8_t gid[16], uint64_t now, uint32_t window);

/* An answer that takes longer than this is unlikely to come. 0 if nothing is known. */
uint64_t round_trip_patience(const struct round_trip *trip);
/* Whether the last packet that was timed waited in a queue. */
bool round_trip_shows_queue(const struct round_trip *trip);
/* Whether it met none, where most packets wait for long. */
bool round_trip_found_no_queue(const struct round_trip *trip);
