/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Moves packets between an engine and a link, as the policy says. The caller serializes calls, sets
 * the engine's time before each, and afterwards heeds the policy's alarm and
 * pump_listens_to_link().
 */
#pragma once

#include "base/gate.h"
#include "link/memory/memory_link.h"
#include "runtime/doorbell.h"
#include "runtime/policy.h"

enum {
	/* Enough for a full ring, and bounded in case a peer keeps it full. */
	DRAIN_BATCHES = 64
};

struct pump {
	struct engine *engine;
	struct link *link; /* NULL until the first QP, since a port is slow to make */
	struct memory_link *memory; /* NULL, or the stage that the link's wrappers are around */
	/* pump_receive(), unless an observer has taken its place. */
	void (*receive)(void *pump, const struct rx_packet *packet);
	struct policy policy;
	struct gate gate;
	uint32_t batches;
	bool link_full;
	bool gathers; /* what the engine could send waits for more posts */
	uint32_t last_request; /* the flags of the last that came in */
	bool delays_acks; /* as the link was last told */
	uint64_t deaf_until; /* it leaves packets in the link, whose QPs have yet to come */

	/* Shared with the daemon, if it has one; see xroce/stats.h and xroce/directory.h. */
	__u64 *emptied_at;
	const __u32 *stops;
	uint32_t stops_seen, stops_cleared; /* as at the last batch, and when it emptied the link */
};

static inline uint32_t pump_stops(const struct pump *pump)
{
	return pump->stops ? __atomic_load_n(pump->stops, __ATOMIC_RELAXED) : 0;
}

/* A request that has waited through a stop may be older than what another lane has executed. */
static inline bool pump_drops(const struct pump *pump, const struct rx_packet *packet)
{
	enum roce_service service = packet->headers.opcode & ROCE_SERVICE_MASK;

	return unlikely(pump_stops(pump) != pump->stops_cleared) &&
	       (service == ROCE_RC || service == ROCE_XRC) && !(packet->flags & IS_RESPONSE);
}

static inline bool pump_is_deaf(const struct pump *pump)
{
	return unlikely(pump->engine->now < pump->deaf_until);
}

static inline bool pump_listens_to_link(const struct pump *pump)
{
	return policy_listens_to_link(&pump->policy) && !pump_is_deaf(pump);
}

void pump_receive(void *pump, const struct rx_packet *packet);

void pump_init(struct pump *pump, struct engine *engine);
void pump_connect(struct pump *pump, struct link *link);
/* Gives the link a new description of the device, on which its window may depend. */
void pump_configure(struct pump *pump, const struct xroce_device_info *device);

/* The program's calls. */
void pump_polled(struct pump *pump, const struct cq *cq);
void pump_armed(struct pump *pump);
/* first: the send queue's tail before the post. If either returns true, the second must follow. */
bool pump_posted(struct pump *pump, const struct qp *qp, struct doorbell *doorbell, uint32_t first);
bool pump_send_more(struct pump *pump, bool is_last);

/* Whatever the policy would say, and delayed ACKs too. */
void pump_send(struct pump *pump);
/* The same after taking a batch in. True if more packets may be waiting to come in. */
bool pump_cycle(struct pump *pump);
/* Takes in all that waits, and sends nothing. */
void pump_empty_link(struct pump *pump);

/* The thread wakes, and then takes turns until it is to sleep. */
void pump_woke(struct pump *pump);
enum policy_step pump_take_turn(struct pump *pump);

/* For a thread of the program that waits for an event. False if it must hand over. */
bool pump_take_waiters_turn(struct pump *pump, enum policy_step *step);
void pump_hand_over(struct pump *pump);
