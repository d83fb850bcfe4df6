/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The transport engine: the queue pairs of one lane. It does no I/O and reads
 * no clock. The caller serializes calls, sets now before each, and is called back through ops.
 */
#pragma once

#include <infiniband/verbs.h>

#include "base/table.h"
#include "transport/congestion.h"
#include "transport/explain.h"
#include "transport/reorder_buffer.h"
#include "transport/timer.h"
#include "xroce/stats.h"

struct cq;
struct engine;
struct qp;
struct srq;

struct engine_ops {
	/*
	 * Returns 0, EAGAIN if there is no room for now, ENOSPC if there is none for this
	 * destination, or EFAULT if the payload is gone.
	 */
	int (*transmit)(struct engine *engine, const struct tx_packet *packet);
	void (*make_path)(struct engine *engine, struct path *path, const struct xroce_route *route,
			  const struct path_options *options);
	/* An armed CQ got its completion. */
	void (*cq_notify)(struct cq *cq);
	void (*cq_overrun)(struct cq *cq);
	void (*srq_limit_reached)(struct srq *srq);
	void (*qp_event)(struct qp *qp, enum ibv_event_type type);
	/* NULL if nobody would read it: wording the reason takes much stack. */
	void (*explain)(struct engine *engine, const struct incident *incident);
	/*
	 * The status that a request is to fail with, or 0. path is NULL for a receive. NULL while
	 * none is to fail.
	 */
	enum ibv_wc_status (*pick_status)(struct qp *qp, uint8_t opcode, const struct path *path);
	/* A QP waits for recovery_answer_timeout_check(). NULL if nobody could answer. */
	void (*check_timeout)(struct engine *engine);
	/* Whether the check of a timeout has shown that nobody holds this number. May be NULL. */
	bool (*is_vacant)(struct engine *engine, uint32_t qpn);
	/* For keys, which must be hard to guess. */
	uint32_t (*random)(struct engine *engine);
};

struct engine {
	const struct engine_ops *ops;
	uint64_t now;
	const char *refusal; /* why the last call that returned an error did */
	struct xroce_link_counters *link_counters;
	struct xroce_qp_counters *totals;
	uint64_t completions;
	/*
	 * Puts incoming bytes in the program's memory, as user_memory_copy() unless a checker has
	 * taken its place. writer: the QP, if they are a WRITE's. is_last: they end that WRITE.
	 */
	bool (*store)(void *to, const void *from, size_t size, struct qp *writer, bool is_last);

	struct table qps, xrc_srqs;
	struct table *keys; /* shared with other engines, and changed only while all stand still */
	struct list groups;
	uint32_t group_count;

	/* QPs wait for their turn on these, so that an idle one costs nothing. */
	struct list sending, starved, replying, acknowledging;
	/* Those whose destination had no room, until the next engine_transmit(). */
	struct {
		struct list sending, replying, acknowledging;
	} parked;
	bool only_peer_is_full; /* why the last packet was refused */
	bool requests_go_first; /* once there is room again, since replies had the last */
	uint32_t in_flight; /* packets of all reliable QPs, as congestion_charge() counts them */
	uint32_t window; /* the most in_flight; the caller takes it from its link */
	uint32_t wanted; /* the room that the first starved QP lacked */
	struct base_rtts base_rtts;
	uint64_t backlog_until; /* see recovery_answer_timeout_check() */
	uint64_t no_qp_quiet_until; /* see explain_no_qp() */

	/* Reserved as QPs are made, since nothing that moves packets may allocate. */
	struct reorder_pool reorder_pool;
	struct pool replies;
	struct timer_wheel timers;
};

void engine_init(struct engine *engine, const struct engine_ops *ops, struct table *keys,
		 struct xroce_link_counters *link_counters, struct xroce_qp_counters *totals);
bool engine_store(void *to, const void *from, size_t size, struct qp *writer, bool is_last);
/* Its QPs must be gone. */
void engine_free(struct engine *engine);

/* For the engine of a QP, a CQ or an SRQ, which is read without a lock to learn which to take. */
static inline void engine_assign(struct engine **place, struct engine *engine)
{
	__atomic_store_n(place, engine, __ATOMIC_RELEASE);
}

static inline int engine_refuse(struct engine *engine, int error, const char *why)
{
	engine->refusal = why;
	return error;
}

/* What is larger than the whole window goes alone. */
static inline bool engine_has_room(const struct engine *engine, uint32_t packets)
{
	return !engine->in_flight || engine->in_flight + packets <= engine->window;
}

/* Never transmits: what a packet calls for waits for engine_transmit(), and so is coalesced. */
void engine_receive(struct engine *engine, const struct rx_packet *packet);

/* For a packet that the link drops, since it is for none of the device's addresses. */
void engine_note_misaddressed(struct engine *engine, const struct rx_packet *packet);

void engine_run_timers(struct engine *engine);

static inline uint64_t engine_deadline(const struct engine *engine)
{
	return timer_wheel_deadline(&engine->timers);
}

/* Sends about one batch and every ACK. Returns false if ops->transmit() had no room. */
bool engine_transmit(struct engine *engine);

/* Whether engine_transmit() has work, ACKs aside. */
bool engine_has_packets(const struct engine *engine);

/* Whether QPs wait for room at their destination, and so for another engine_transmit(). */
static inline bool engine_has_parked(const struct engine *engine)
{
	return !list_empty(&engine->parked.sending) || !list_empty(&engine->parked.replying) ||
	       !list_empty(&engine->parked.acknowledging);
}

static inline bool engine_has_acks(const struct engine *engine)
{
	return !list_empty(&engine->acknowledging);
}
