/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/congestion.h"

#include <string.h>

/* TCP-Illinois's. Its ALPHA_MIN is 0.3. */
#define ALPHA_MIN CWND_ONE
#define ALPHA_MAX (10 * CWND_ONE)
#define BETA_MIN (CWND_ONE / 8)
#define BETA_MAX (CWND_ONE / 2)
#define THETA 5
/* Scalable TCP's. */
#define AI_CNT 50

/* A software peer's delays vary by this much with no queue at all. */
#define NOISE (200 * MICROSECOND)
/* In place of THETA, after congestion that no delay had shown. */
#define THETA_UNSEEN 64
#define PROBE_RTT_INTERVAL (5 * SECOND)
#define LONGEST_BURST MILLISECOND
#define LONGEST_GAP (250 * MILLISECOND)
#define MIN_CWND (CWND_ONE / 16)
#define LEAST_STEP (CWND_ONE / 192)
#define RAMP_PACKETS 4096
#define SHORT_CWND (WINDOW_SHORT_PATH * CWND_ONE)
#define WINDOW_PER_RING_TIME 1024
#define WINDOW_MOST 60000

void congestion_init(struct congestion *cc)
{
	*cc = (struct congestion){ .cwnd = WINDOW_INITIAL * CWND_ONE,
				   .ssthresh = UINT32_MAX,
				   .cwnd_clamp = SHORT_CWND,
				   .alpha = ALPHA_MAX,
				   .beta = BETA_MIN };
}

/* Below one packet, the gaps make the window. Above a short path's, they keep bursts short. */
uint64_t congestion_sent(struct congestion *cc, uint64_t now, uint32_t packets, uint32_t in_flight)
{
	cc->is_cwnd_limited = in_flight >= cc->cwnd / CWND_ONE / 2;
	if (likely(cc->cwnd >= CWND_ONE && cc->cwnd <= SHORT_CWND))
		return 0;

	uint64_t pacing_delay = (uint64_t)cc->rtt * CWND_ONE / cc->cwnd;

	if (cc->cwnd < CWND_ONE)
		return now + MIN(pacing_delay, LONGEST_GAP);
	/* Somewhat faster than the window, which can then still grow. */
	uint64_t eighths = cc->cwnd < cc->ssthresh ? 12 : 9;

	cc->next_send_time =
		MAX(cc->next_send_time, now - LONGEST_BURST) + packets * pacing_delay * 8 / eighths;
	return cc->next_send_time > now ? cc->next_send_time : 0;
}

/* The queueing delay in a round trip, counted from d1. */
static uint64_t delay(const struct congestion *cc, uint32_t rtt)
{
	uint32_t d1 = MAX(cc->base_rtt / 100, NOISE);

	return MAX(rtt - cc->base_rtt, d1) - d1;
}

static uint32_t alpha(uint64_t da, uint64_t dm)
{
	return dm * ALPHA_MAX / (dm + da * (ALPHA_MAX - ALPHA_MIN) / ALPHA_MIN);
}

static uint32_t beta(uint64_t da, uint64_t dm)
{
	uint64_t d2 = dm / 10, d3 = dm * 8 / 10;

	if (da <= d2)
		return BETA_MIN;
	return da >= d3 ? BETA_MAX : BETA_MIN + (BETA_MAX - BETA_MIN) * (da - d2) / (d3 - d2);
}

static void update_params(struct congestion *cc)
{
	uint64_t da = delay(cc, cc->rtt);

	if (da) {
		/* Senders who share a queue must agree on it, and their stalls give each its own
		 * dm. */
		uint64_t dm = cc->cwnd < SHORT_CWND ? da : delay(cc, cc->max_rtt);

		cc->alpha = alpha(da, dm);
		/* Half of a window cannot keep a queue busy that is much shorter than the path. */
		cc->beta =
			beta(da, cc->cwnd < WIN_THRESH * CWND_ONE ? da : MAX(dm, cc->base_rtt / 2));
		cc->rtt_above = MAX(cc->rtt_above, THETA);
	} else if (cc->rtt_above && !--cc->rtt_above) {
		cc->alpha = ALPHA_MAX;
		cc->beta = BETA_MIN;
	}
}

void congestion_measured(struct congestion *cc, struct base_rtts *lane, const uint8_t gid[16],
			 uint64_t now, uint32_t rtt, bool alone)
{
	uint64_t halves[2];

	memcpy(halves, gid, sizeof(halves));

	uint32_t peer = __builtin_bswap64(halves[0] * 31 + halves[1]) * 0x9e3779b97f4a7c15 >> 32;
	struct base_rtt *known = &lane->slots[peer % ARRAY_SIZE(lane->slots)];
	uint16_t period = now / PROBE_RTT_INTERVAL;

	if (known->peer != peer || !known->rtt)
		*known = (struct base_rtt){ peer, cc->base_rtt ?: rtt };
	if (rtt < known->rtt || (cc->probe_rtt && alone))
		known->rtt = rtt;
	cc->rtt = rtt;
	cc->base_rtt = known->rtt;
	cc->max_rtt = MAX(cc->max_rtt, rtt);
	/* A path may grow longer, but so may a queue. To tell, a lane's QPs drain theirs. */
	cc->probe_rtt = period != cc->period && cc->cwnd > WIN_THRESH * CWND_ONE && delay(cc, rtt);
	cc->period = period;

	uint64_t most = (uint64_t)cc->base_rtt * WINDOW_PER_RING_TIME / RING_TIME;

	cc->cwnd_clamp = MIN(MAX(most, WINDOW_SHORT_PATH), WINDOW_MOST) * CWND_ONE;
	cc->cwnd = MIN(cc->cwnd, cc->cwnd_clamp);
	update_params(cc);
}

/* For each packet that is acknowledged. */
static uint64_t increase(const struct congestion *cc)
{
	uint32_t cwnd = cc->cwnd, doubling = MIN(cwnd, CWND_ONE);
	bool has_queue = delay(cc, cc->rtt);

	if (cwnd < cc->ssthresh && (!has_queue || cwnd < WIN_THRESH * CWND_ONE))
		return cwnd < SHORT_CWND ? doubling : doubling / 2;
	/* The queue may be a peer's time off its CPU, so slow start only slows down. */
	if (cwnd < cc->ssthresh && cwnd < SHORT_CWND)
		return doubling / 8;

	uint64_t step =
		MAX((uint64_t)cc->alpha * CWND_ONE / cwnd, has_queue ? 0 : CWND_ONE / AI_CNT);
	uint64_t most = cwnd / 16;

	/*
	 * Behind a full queue each packet gained is one lost, so the ramp limits the losses of many
	 * senders. But it favours large windows, and shares converge only if a part of the gain is
	 * additive.
	 */
	if (cc->rtt_above && cc->rtt > NOISE)
		most = MAX((uint64_t)doubling * cc->since_loss / RAMP_PACKETS,
			   MIN(step / 3, cwnd / 48));
	return MIN(step, LEAST_STEP + most);
}

void congestion_acknowledged(struct congestion *cc, uint32_t packets)
{
	uint32_t most = MIN(cc->cwnd_clamp, cc->cwnd < cc->ssthresh ? cc->ssthresh : UINT32_MAX);

	if (cc->cwnd < most && (cc->is_cwnd_limited || cc->cwnd < WIN_THRESH * CWND_ONE)) {
		uint64_t cwnd = cc->cwnd + packets * increase(cc);

		cc->cwnd = MIN(cwnd, most);
		cc->since_loss += packets;
	}
}

void congestion_decrease(struct congestion *cc, enum congestion_sign sign, int64_t oldest,
			 int64_t unused)
{
	bool certain = sign != CONGESTION_LOSS;
	uint32_t cut = certain || cc->cwnd < cc->ssthresh ? BETA_MAX : cc->beta;

	/* Going back sends a whole window again, so a short path's is cut once more. */
	if (oldest >= cc->high_seq || (sign == CONGESTION_OVERFLOW && cc->cwnd < SHORT_CWND))
		cc->prior_cwnd = cc->cwnd;
	else if (!certain)
		return;
	if (oldest >= cc->high_seq)
		cc->high_seq = unused;
	/* The queue is too short to measure, so act as if it were always there. */
	if (certain && cc->cwnd <= SHORT_CWND && !delay(cc, cc->rtt)) {
		cc->alpha = ALPHA_MIN;
		cc->beta = BETA_MAX;
		cc->rtt_above = THETA_UNSEEN;
	}

	uint64_t kept = (uint64_t)cc->prior_cwnd * (CWND_ONE - cut) / CWND_ONE;

	cc->cwnd = cc->ssthresh = MAX(MIN(cc->cwnd, kept), MIN_CWND);
	cc->since_loss = 0;
}

void congestion_undo(struct congestion *cc)
{
	cc->cwnd = MAX(cc->cwnd, MIN(cc->prior_cwnd, cc->cwnd_clamp));
	cc->since_loss = RAMP_PACKETS;
}

/* The peer has probably just lost its CPU, so slow start leads all the way back. */
void congestion_timed_out(struct congestion *cc)
{
	cc->ssthresh = MAX(cc->cwnd, cc->ssthresh / 2);
	cc->cwnd = MAX(MIN(cc->cwnd / 2, CWND_ONE), MIN_CWND);
}
