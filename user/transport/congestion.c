/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/congestion.h"

/* A software peer may be off its CPU for a time slice, so silence means little without losses. */
#define PROBE_FLOOR_UNMEASURED (20 * MILLISECOND)
#define PROBE_FLOOR_CLEAN (8 * MILLISECOND)
#define PROBE_FLOOR_LOSSY (200 * MICROSECOND)
#define PROBE_CEILING SECOND
#define LOSS_MEMORY SECOND

/*
 * Packets that are on the wire take no room at the receiver. So windows hold for this much of a
 * round trip, and grow in proportion beyond it. That bounds the rate, and with it what can pile up
 * while the receiver is off its CPU.
 */
#define RING_TIME (2 * MILLISECOND)
/* Up to this, a window that is too small soon grows. */
#define QUICK_ROUND_TRIP (10 * MILLISECOND)
#define DEEP_QUEUE MILLISECOND
#define LONGEST_BURST MILLISECOND
#define LONGEST_GAP (250 * MILLISECOND)

enum {
	PACKET = 1 << 16,
	LEAST_WINDOW = PACKET / 16,
	USUAL_LEAST_WINDOW = 4 * PACKET,
	SMALL_WINDOW = 8 * PACKET,
	WINDOW_PER_RING_TIME = 1024,
	WINDOW_MOST = 60000,
	LOSSES_REMEMBERED = 8
};

void congestion_init(struct congestion *congestion)
{
	*congestion =
		(struct congestion){ .window = WINDOW_INITIAL * PACKET, .threshold = UINT32_MAX };
}

uint32_t congestion_window(const struct congestion *congestion)
{
	return MAX(congestion->window / PACKET, 1);
}

uint32_t congestion_charge(const struct congestion *congestion, uint32_t packets)
{
	uint64_t least = congestion->round_trip.least;

	return likely(least <= RING_TIME) ? packets : howmany(packets * RING_TIME, least);
}

/* Below one packet, the gaps make the window. Above a short path's, they keep bursts short. */
uint64_t congestion_sent(struct congestion *congestion, uint64_t now, uint32_t packets,
			 uint32_t in_flight)
{
	uint64_t window = congestion->window, rtt = congestion->round_trip.smoothed;

	congestion->window_is_used = in_flight >= window / PACKET / 2;
	if (unlikely(window < PACKET))
		return now + MIN(rtt * PACKET / window, LONGEST_GAP);
	if (likely(window <= WINDOW_SHORT_PATH * PACKET))
		return 0;
	/* Somewhat faster than the window, which can then still grow. */
	uint64_t eighths = window < congestion->threshold ? 12 : 9;

	congestion->pace = MAX(congestion->pace, now - LONGEST_BURST) +
			   packets * rtt * PACKET * 8 / (eighths * window);
	return congestion->pace > now ? congestion->pace : 0;
}

static uint64_t ceiling(const struct congestion *congestion)
{
	uint64_t packets =
		(uint64_t)congestion->round_trip.least * WINDOW_PER_RING_TIME / RING_TIME;

	return MIN(MAX(packets, WINDOW_SHORT_PATH), WINDOW_MOST) * PACKET;
}

static bool path_is_long(const struct congestion *congestion)
{
	return congestion->round_trip.least > LONG_PATH;
}

/*
 * Behind a full queue, each packet that a window gains is a packet lost. So a limit on the gain for
 * each packet sent limits the loss rate, however many senders there are. The constant lets the
 * smallest windows catch up.
 */
static uint64_t growth_limit(const struct congestion *congestion)
{
	uint64_t window = congestion->window;

	/* Under 3%. Where losses are rare, it soon ceases to matter. */
	if (round_trip_shows_queue(&congestion->round_trip) && !congestion->reordering)
		return MIN(window, PACKET) * congestion->since_loss / 4096 + PACKET / 192;
	/* Losses are probably random, though a long path may be a queue that was always full. */
	return window / (path_is_long(congestion) && !congestion->reordering ? 32 : 12) +
	       PACKET / 192;
}

/* Senders who start together would overrun it at their next doubling. */
static bool meets_deep_queue(const struct round_trip *trip)
{
	return trip->latest <= QUICK_ROUND_TRIP && trip->latest - trip->least >= DEEP_QUEUE;
}

/* For each packet that is acknowledged. */
static uint64_t growth(const struct congestion *congestion)
{
	uint64_t window = congestion->window;
	bool has_room = !round_trip_shows_queue(&congestion->round_trip);

	if (window < congestion->threshold && window < WINDOW_SHORT_PATH * PACKET &&
	    !meets_deep_queue(&congestion->round_trip))
		return MIN(window, PACKET);
	if (window < congestion->threshold && has_room)
		return PACKET / 2;

	uint64_t step = (uint64_t)PACKET * PACKET / window;

	/* At a packet each round trip, a long path would take minutes to fill. */
	if (has_room && path_is_long(congestion))
		step = MAX(step, PACKET / 32);
	return MIN(step, growth_limit(congestion));
}

/* An ACK that is too early for the repair shows that the packet was only late. */
static void check_for_reordering(struct congestion *congestion, uint64_t now)
{
	uint64_t lost_at = congestion->lossy_until - LOSS_MEMORY;

	congestion->loss_in_doubt = false;
	if (now - lost_at < congestion->round_trip.least / 2) {
		congestion->reordering = LOSSES_REMEMBERED;
		congestion->window = MAX(congestion->window, USUAL_LEAST_WINDOW);
	}
}

/* A crowd keeps its queue standing. Without one, gaps between packets make room for nobody. */
static void check_for_idle_path(struct congestion *congestion)
{
	if (!round_trip_found_no_queue(&congestion->round_trip))
		return;
	congestion->idle_path = LOSSES_REMEMBERED;
	congestion->window = PACKET;
}

void congestion_acknowledged(struct congestion *congestion, uint64_t now, uint32_t packets)
{
	if (unlikely(congestion->loss_in_doubt))
		check_for_reordering(congestion, now);
	if (unlikely(congestion->window < PACKET))
		check_for_idle_path(congestion);

	uint64_t most = ceiling(congestion), window = congestion->window;

	if (window < congestion->threshold)
		most = MIN(most, congestion->threshold);
	if (window < most && (congestion->window_is_used || window < SMALL_WINDOW))
		window += packets * growth(congestion);
	congestion->window = MIN(window, most);
	congestion->since_loss = MIN(congestion->since_loss + packets, UINT16_MAX);
}

static void shrink(struct congestion *congestion, uint32_t eighths, uint32_t least)
{
	uint32_t window = congestion->window;

	if (congestion->reordering)
		least = USUAL_LEAST_WINDOW;
	if (congestion->idle_path)
		least = MAX(least, PACKET);
	congestion->window = congestion->threshold = MAX(window / 8 * eighths, MIN(window, least));
}

/*
 * Whether a loss comes from a queue that half of this window would keep busy. Senders who share a
 * queue must agree on that: if only the small windows were halved, they would stay small.
 */
static bool is_crowded(const struct congestion *congestion)
{
	const struct round_trip *trip = &congestion->round_trip;

	if (congestion->window < congestion->threshold && congestion->window <= 2 * SMALL_WINDOW)
		return true;
	if (round_trip_shows_queue(trip))
		return trip->latest <= QUICK_ROUND_TRIP || congestion->window <= SMALL_WINDOW;
	/* A latecomer may never have seen the queue empty. */
	return congestion->window <= SMALL_WINDOW && path_is_long(congestion) &&
	       congestion->since_loss < 8;
}

static bool begins_round(struct congestion *congestion, int64_t oldest, int64_t unused)
{
	if (oldest < congestion->round_end)
		return false;
	congestion->round_end = unused;
	return true;
}

/* Gentler than a mark: a loss need not come from a queue. */
void congestion_lost(struct congestion *congestion, uint64_t now, int64_t oldest, int64_t unused)
{
	congestion->lossy_until = now + LOSS_MEMORY;
	congestion->loss_in_doubt = true;
	if (!begins_round(congestion, oldest, unused))
		return;
	shrink(congestion, is_crowded(congestion) ? 4 : 6, LEAST_WINDOW);
	congestion->since_loss = 0;
	congestion->reordering -= congestion->reordering > 0;
	congestion->idle_path -= congestion->idle_path > 0;
}

/* In a small window no later packet reveals a loss, so silence is the only sign. */
void congestion_probed(struct congestion *congestion, uint64_t now, int64_t oldest, int64_t unused)
{
	if (congestion->round_trip.smoothed &&
	    congestion->window < (now < congestion->lossy_until ? 2 : 1) * SMALL_WINDOW)
		congestion_lost(congestion, now, oldest, unused);
	congestion->loss_in_doubt = false;
}

void congestion_marked(struct congestion *congestion, int64_t oldest, int64_t unused)
{
	if (begins_round(congestion, oldest, unused))
		shrink(congestion, 4, USUAL_LEAST_WINDOW);
}

void congestion_overflowed(struct congestion *congestion)
{
	bool halves = is_crowded(congestion) || congestion->window < 4 * SMALL_WINDOW;

	if (round_trip_shows_queue(&congestion->round_trip) || path_is_long(congestion))
		shrink(congestion, halves ? 4 : 6, LEAST_WINDOW);
}

void congestion_timed_out(struct congestion *congestion)
{
	uint32_t window = congestion->window;

	congestion->threshold = MAX(window, congestion->threshold / 2);
	congestion->window = MAX(MIN(window / 2, PACKET), LEAST_WINDOW);
}

uint64_t congestion_probe_delay(const struct congestion *congestion, uint64_t now, uint32_t probes)
{
	uint64_t floor = PROBE_FLOOR_UNMEASURED;

	if (congestion->round_trip.smoothed)
		floor = now < congestion->lossy_until ? PROBE_FLOOR_LOSSY : PROBE_FLOOR_CLEAN;

	uint64_t first = MAX(round_trip_patience(&congestion->round_trip), floor);

	return MIN(first << MIN(probes, 16), PROBE_CEILING);
}
