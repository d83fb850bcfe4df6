/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How much a reliable QP may have in flight, and how long an answer should take. */
#pragma once

#include "base/util.h"

enum {
	WINDOW_MIN = 4,
	WINDOW_INITIAL = 64,
	WINDOW_MAX = 256
};

struct congestion {
	uint32_t window; /* packets */
	uint32_t threshold; /* below it, the window doubles each round trip */
	uint32_t credit; /* packets acknowledged since the window last grew */
	uint64_t rtt, rtt_variation;
	uint64_t lossy_until;
	int64_t round_end; /* signs of congestion before this PSN have been acted on */
};

void congestion_init(struct congestion *congestion);
void congestion_acknowledged(struct congestion *congestion, uint32_t packets);
void congestion_measured(struct congestion *congestion, uint64_t rtt);

/* Each takes the oldest PSN in flight and the next new one, so as to act once per round trip. */
void congestion_lost(struct congestion *congestion, uint64_t now, int64_t oldest, int64_t unused);
void congestion_marked(struct congestion *congestion, int64_t oldest, int64_t unused);
void congestion_timed_out(struct congestion *congestion);

/* How long to wait for an answer before probing, when this many probes got none. */
uint64_t congestion_probe_delay(const struct congestion *congestion, uint64_t now, uint32_t probes);
