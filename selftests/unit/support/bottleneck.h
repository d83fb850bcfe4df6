/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Senders, each with an engine of its own, who WRITE to one receiver through one queue. */
#pragma once

#include "fabric.h"

struct bottleneck_settings {
	uint32_t senders;
	uint32_t qps; /* of each sender; 0 means 1 */
	uint64_t round_trip; /* with the queue empty */
	uint32_t rate; /* packets a second that leave the queue */
	uint32_t queue; /* packets; more are dropped */
	uint32_t drop_one_in; /* at random, in both directions */
	uint64_t jitter; /* the most that is added at random on the way to the receiver */
	uint64_t stagger; /* between the starts of two senders */
	/* If set, the senders and the receiver share a CPU, and take turns of this length. */
	uint64_t time_slice;
};

/* What happened during one bottleneck_run(). */
struct run_figures {
	double utilization; /* new packets acknowledged, as a share of the rate */
	double retransmissions; /* as a share of the packets sent */
	double least_share, most_share; /* of a sender, where 1 is the mean */
	uint64_t overflows, timeouts;
	uint32_t most_in_flight; /* of one sender */
	uint32_t distance; /* the longest that a QP takes for its least round trip, at the end */
};

struct bottleneck {
	struct bottleneck_settings settings; /* the path's part may change between runs */
	struct fabric hub; /* its host b is the receiver */
	struct sender *senders;
	uint64_t start, queue_empty_at, overflows;
	uint32_t drop_next; /* so many packets to the receiver */
};

struct bottleneck *bottleneck_make(struct bottleneck_settings settings);
void bottleneck_free(struct bottleneck *bottleneck);
/* Every WRITE must succeed. */
struct run_figures bottleneck_run(struct bottleneck *bottleneck, uint64_t duration);
