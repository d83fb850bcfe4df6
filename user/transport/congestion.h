/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How much a reliable QP may have in flight, how fast it may send, and how long it waits. */
#pragma once

#include "transport/round_trip.h"

#define LONG_PATH MILLISECOND /* for a round trip */

/* In packets. */
enum {
	WINDOW_INITIAL = 4,
	WINDOW_SHORT_PATH = 256, /* the most, unless the path is long */
};

struct congestion {
	/* Both count fractions of a packet. */
	uint32_t window;
	uint32_t threshold; /* below it, the window doubles each round trip */
	struct round_trip round_trip;
	uint16_t since_loss; /* packets acknowledged */
	uint8_t reordering; /* for so many more losses, a packet may only be late */
	uint8_t idle_path : 4; /* for so many more losses, a packet in flight is not too much */
	bool loss_in_doubt : 1; /* until the next ACK */
	bool window_is_used : 1;
	uint64_t lossy_until;
	uint64_t pace; /* when the next packet is due */
	int64_t round_end; /* signs of congestion before this PSN have been acted on */
};

void congestion_init(struct congestion *congestion);

/* In whole packets, and at least 1. */
uint32_t congestion_window(const struct congestion *congestion);
/* How many of so many packets in flight count against the link's window. */
uint32_t congestion_charge(const struct congestion *congestion, uint32_t packets);
/* Returns the time before which nothing more may be sent, or 0. */
uint64_t congestion_sent(struct congestion *congestion, uint64_t now, uint32_t packets,
			 uint32_t in_flight);
void congestion_acknowledged(struct congestion *congestion, uint64_t now, uint32_t packets);

/* Each takes the oldest PSN in flight and the next new one, so as to act once per round trip. */
void congestion_lost(struct congestion *congestion, uint64_t now, int64_t oldest, int64_t unused);
void congestion_probed(struct congestion *congestion, uint64_t now, int64_t oldest, int64_t unused);
void congestion_marked(struct congestion *congestion, int64_t oldest, int64_t unused);
/* After congestion_lost(), when it turns out that many packets were lost. */
void congestion_overflowed(struct congestion *congestion);
void congestion_timed_out(struct congestion *congestion);

/* How long to wait for an answer before probing, when this many probes got none. */
uint64_t congestion_probe_delay(const struct congestion *congestion, uint64_t now, uint32_t probes);
