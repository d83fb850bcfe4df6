/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/round_trip.h"

#include "wire/crc32.h"

#define LONGEST_ROUND_TRIP SECOND
#define PERIOD (5 * SECOND)
/* A software peer's delays vary by this much with no queue at all. */
#define SHORTEST_QUEUE (200 * MICROSECOND)

enum {
	PERIODS_REMEMBERED = 2
};

/* The estimator of RFC 6298. */
void round_trip_measured(struct round_trip *trip, uint64_t time)
{
	uint64_t sample = MAX(MIN(time, LONGEST_ROUND_TRIP), 1);
	uint64_t error = MAX(sample, trip->smoothed) - MIN(sample, trip->smoothed);
	bool first = !trip->smoothed;

	trip->variation = first ? sample / 2 : (3 * (uint64_t)trip->variation + error) / 4;
	trip->smoothed = first ? sample : (7 * (uint64_t)trip->smoothed + sample) / 8;
	trip->least = first ? sample : MIN(trip->least, sample);
	trip->latest = sample;
	trip->at_most = 0;
}

void round_trip_bounded(struct round_trip *trip, uint64_t time)
{
	/*
	 * The time may be that of an outage, so it is believed only step by step. It also holds our
	 * own wait for a probe, so with no measurement to bring it down, it must not grow.
	 */
	uint64_t most = trip->smoothed ? 2 * round_trip_patience(trip) : trip->at_most ?: NEVER;

	/* Had the path been as long as was believed, this packet would have been measured. */
	bool was_loss = trip->smoothed && trip->at_most && trip->believed_in_full;

	trip->believed_in_full = time <= most || most >= LONGEST_ROUND_TRIP;
	trip->at_most = was_loss ? 0 : MIN(time, MIN(most, LONGEST_ROUND_TRIP));
}

static struct peer_distance *find_peer(struct peer_distances *distances, const uint8_t gid[16],
				       uint16_t period)
{
	uint32_t hash = crc32_add(0, gid, 16);
	struct peer_distance *peer = &distances->peers[hash % ARRAY_SIZE(distances->peers)];
	bool known = peer->hash == hash && (uint16_t)(period - peer->period) <= PERIODS_REMEMBERED;

	if (!known || peer->period != period)
		*peer = (struct peer_distance){ hash, known ? peer->least : UINT32_MAX, UINT32_MAX,
						.period = period };
	return peer;
}

void round_trip_update_least(struct round_trip *trip, struct peer_distances *distances,
			     const uint8_t gid[16], uint64_t now, uint32_t window)
{
	struct peer_distance *peer = find_peer(distances, gid, now / PERIOD);

	peer->least_of_period = MIN(peer->least_of_period, trip->latest);
	peer->renewed |= trip->draining && trip->timed_alone;
	trip->least = peer->least =
		peer->renewed ? peer->least_of_period : MIN(trip->least, peer->least);
	trip->draining = trip->period != peer->period && window > FEW_PACKETS &&
			 round_trip_shows_queue(trip);
	trip->period = peer->period;
}

uint64_t round_trip_patience(const struct round_trip *trip)
{
	uint64_t usual = trip->smoothed + MAX(trip->smoothed, 4 * (uint64_t)trip->variation);

	return MAX(usual, trip->at_most + trip->at_most / 4);
}

bool round_trip_shows_queue(const struct round_trip *trip)
{
	return trip->latest - trip->least > MAX(trip->least / 32, SHORTEST_QUEUE);
}

bool round_trip_found_no_queue(const struct round_trip *trip)
{
	return !round_trip_shows_queue(trip) && trip->latest < trip->smoothed / 4;
}
