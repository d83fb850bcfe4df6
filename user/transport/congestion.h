/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * TCP-Illinois (Liu, Başar and Srikant, 2006): loss decides whether a reliable QP's window grows or
 * shrinks, and delay how fast. docs/internals/transport.md explains each departure.
 * Times are nanoseconds.
 */
#pragma once

#include "base/util.h"

/* Packets on the wire take no room at the receiver, so windows hold for this much of a path. */
#define RING_TIME (2 * MILLISECOND)

/* In packets. */
enum {
	WINDOW_INITIAL = 4,
	WIN_THRESH =
		/*
		 * A smaller window makes no queue to speak of, but may belong to one of many
		 * senders.
		 */
		15,
	WINDOW_SHORT_PATH = 256 /* the most, unless the path is long */
};

/* Windows, alpha and beta have 16 bits of fraction. */
#define CWND_ONE UINT32_C(65536)

struct congestion {
	uint32_t cwnd, ssthresh, cwnd_clamp;
	uint32_t prior_cwnd; /* before the last decrease */
	uint32_t alpha, beta; /* packets to add each round trip; the share to give up at a loss */
	uint32_t rtt, base_rtt, max_rtt; /* the latest, the least and the most; 0 until measured */
	uint32_t since_loss; /* packets acknowledged while the window could grow */
	uint16_t period; /* of the latest */
	uint8_t rtt_above; /* round trips without a queue that must pass before alpha is raised */
	bool probe_rtt; /* the QP sends one packet at a time, until the next measurement */
	bool is_cwnd_limited;
	int64_t high_seq; /* losses before this PSN have been acted on */
	uint64_t next_send_time;
};

/* Of a lane's recent peers. A QP that joins busy ones would take their queue for distance. */
struct base_rtts {
	struct base_rtt {
		uint32_t peer, rtt;
	} slots[64];
};

enum congestion_sign {
	CONGESTION_LOSS, /* which need not come from a queue */
	CONGESTION_OVERFLOW, /* many losses together */
	CONGESTION_MARK
};

void congestion_init(struct congestion *cc);

/* In whole packets, and at least 1. */
static inline uint32_t congestion_window(const struct congestion *cc)
{
	return MAX(cc->cwnd / CWND_ONE, 1);
}

/* How many of so many packets in flight count against the link's window. */
static inline uint32_t congestion_charge(const struct congestion *cc, uint32_t packets)
{
	return likely(cc->base_rtt <= RING_TIME) ? packets
						 : howmany(packets * RING_TIME, cc->base_rtt);
}

/* Whether losses have left so few packets in flight that no later one may reveal the next loss. */
static inline bool congestion_hides_losses(const struct congestion *cc)
{
	return cc->prior_cwnd && cc->cwnd < WIN_THRESH * CWND_ONE / 2;
}

/* Returns the time before which nothing more may be sent, or 0. */
uint64_t congestion_sent(struct congestion *cc, uint64_t now, uint32_t packets, uint32_t in_flight);
/* alone: the lane had at most WIN_THRESH other packets in flight when the timed one left. */
void congestion_measured(struct congestion *cc, struct base_rtts *lane, const uint8_t gid[16],
			 uint64_t now, uint32_t rtt, bool alone);
void congestion_acknowledged(struct congestion *cc, uint32_t packets);
/* Takes the oldest PSN in flight and the next new one, so as to act once for each round trip. */
void congestion_decrease(struct congestion *cc, enum congestion_sign sign, int64_t oldest,
			 int64_t unused);
/* The packet that seemed lost was only late. */
void congestion_undo(struct congestion *cc);
void congestion_timed_out(struct congestion *cc);
