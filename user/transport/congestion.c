/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/congestion.h"

/* A software peer may be off its CPU for a time slice, so silence means little without losses. */
#define PROBE_FLOOR_UNMEASURED (20 * MILLISECOND)
#define PROBE_FLOOR_CLEAN (8 * MILLISECOND)
#define PROBE_FLOOR_LOSSY (200 * MICROSECOND)
#define PROBE_CEILING SECOND
#define LOSS_MEMORY SECOND

void congestion_init(struct congestion *congestion)
{
	*congestion = (struct congestion){ .window = WINDOW_INITIAL, .threshold = WINDOW_MAX };
}

void congestion_acknowledged(struct congestion *congestion, uint32_t packets)
{
	if (congestion->window < congestion->threshold) {
		congestion->window = MIN(congestion->window + packets, congestion->threshold);
	} else if (congestion->window < WINDOW_MAX) {
		congestion->credit += packets;
		if (congestion->credit >= congestion->window) {
			congestion->credit = 0;
			congestion->window++;
		}
	}
}

/* The estimator of RFC 6298. */
void congestion_measured(struct congestion *congestion, uint64_t rtt)
{
	uint64_t error = MAX(rtt, congestion->rtt) - MIN(rtt, congestion->rtt);
	bool first = !congestion->rtt;

	congestion->rtt_variation = first ? rtt / 2 : (3 * congestion->rtt_variation + error) / 4;
	congestion->rtt = MAX(first ? rtt : (7 * congestion->rtt + rtt) / 8, 1);
}

static void shrink(struct congestion *congestion, int64_t oldest, int64_t unused, uint32_t eighths)
{
	if (oldest < congestion->round_end)
		return;
	congestion->round_end = unused;
	congestion->window = MAX(congestion->window * eighths / 8, WINDOW_MIN);
	congestion->threshold = congestion->window;
	congestion->credit = 0;
}

/* Gentler than a mark: a loss need not come from a queue. */
void congestion_lost(struct congestion *congestion, uint64_t now, int64_t oldest, int64_t unused)
{
	congestion->lossy_until = now + LOSS_MEMORY;
	shrink(congestion, oldest, unused, 6);
}

void congestion_marked(struct congestion *congestion, int64_t oldest, int64_t unused)
{
	shrink(congestion, oldest, unused, 4);
}

void congestion_timed_out(struct congestion *congestion)
{
	congestion->threshold = MAX(congestion->window, congestion->threshold / 2);
	congestion->window = WINDOW_MIN;
}

uint64_t congestion_probe_delay(const struct congestion *congestion, uint64_t now, uint32_t probes)
{
	uint64_t expected = congestion->rtt + MAX(congestion->rtt, 4 * congestion->rtt_variation);
	uint64_t floor = PROBE_FLOOR_UNMEASURED;

	if (congestion->rtt)
		floor = now < congestion->lossy_until ? PROBE_FLOOR_LOSSY : PROBE_FLOOR_CLEAN;
	return MIN(MIN(MAX(expected, floor), PROBE_CEILING) << MIN(probes, 16), PROBE_CEILING);
}
