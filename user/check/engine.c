/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/engine.h"

#include "check/arming.h"
#include "check/buffers.h"
#include "check/delays.h"
#include "check/incidents.h"
#include "check/poison.h"
#include "check/timing.h"
#include "runtime/adapter.h"

#define LONGEST_DISORDER (64 * MICROSECOND)

enum {
	CACHE_LINE = 64
};

/* They are the same for every lane. */
static struct engine_ops plain;

void engine_request_starts(struct qp *qp, bool is_send)
{
	struct tracked_qp *tracked = tracked_qp_of(qp);
	const struct recv_wqe *receive = qp->responder.receive;
	uint32_t index;

	if (!is_checking || !tracked)
		return;
	if (is_send) {
		buffers_read(&tracked->sends, qp->requester.started);
		return;
	}
	/* Polling an older receive would lift the poison, and a READ that came early would not. */
	if (!qp->recv_cq || !receive->sge_count || qp->recv_completions.unpolled ||
	    !list_empty(&qp->responder.requests.packets))
		return;
	/* UC starts a receive again after a loss. */
	poison_lift_queue(&tracked->receives);
	if (can_afford(EXPENSE_SEARCHES, qp->engine->now) &&
	    queue_find(receives_of(qp), receive->wr_id, &index))
		poison_buffer(&tracked->receives, 0, receive->sges,
			      request_at(receives_of(qp), index)->posted);
}

static bool keeps_order(const struct qp *qp)
{
	const struct region *region = region_find(qp->engine, qp->responder.target.rkey);

	return !region || !(region->key.access & IBV_ACCESS_RELAXED_ORDERING);
}

/* The end of the WRITE lands first, and a thread that spins on it gets the time to see that. */
static bool store_write(uint8_t *to, const uint8_t *from, size_t size, struct qp *qp, bool is_last)
{
	size_t head = (((uintptr_t)to + size - 1) & -(uintptr_t)CACHE_LINE) - (uintptr_t)to;
	uint64_t delay =
		is_last && head < size && head && adapter->relaxes_order && !keeps_order(qp)
			? random_delay(qp->engine->now, LONGEST_DISORDER)
			: 0;

	poison_lift_range((uintptr_t)to, size);
	if (likely(!delay))
		return engine_store(to, from, size, qp, is_last);
	if (!engine_store(to + head, from + head, size - head, qp, true))
		return false;
	for (uint64_t until = clock_now() + delay; clock_now() < until;)
		sched_yield();
	return engine_store(to, from, head, qp, false);
}

static bool store(void *to, const void *from, size_t size, struct qp *writer, bool is_last)
{
	if (writer)
		return store_write(to, from, size, writer, is_last);

	size_t kept = has_poison() ? poison_divert(to, from, size) : 0;

	return engine_store((uint8_t *)to + kept, (const uint8_t *)from + kept, size - kept, NULL,
			    false);
}

static void receive(void *context, const struct rx_packet *packet)
{
	const struct pump *pump = context;

	/* A peer may READ or change what it has just sent. */
	if (has_poison() && packet->flags & (IS_READ | IS_ATOMIC | IS_ATOMIC_WRITE) &&
	    !(packet->flags & IS_RESPONSE))
		poison_lift_receives();
	if (packet->headers.opcode != (ROCE_RC | ROCE_ACK) || !delay_last_ack(pump->engine, packet))
		pump_receive(context, packet);
}

static void explain_incident(struct engine *engine, const struct incident *incident)
{
	if (plain.explain)
		(plain.explain)(engine, incident);
	check_incident(incident);
}

static void report_overrun(struct cq *cq)
{
	plain.cq_overrun(cq);
	check_overrun(cq);
}

void engine_take_over(struct lane *lane)
{
	HOLD_CHECKER_LOCK();
	if (!plain.cq_overrun)
		plain = lane->ops;
	lane->ops.cq_notify = arming_note_event;
	if (!is_checking)
		return;
	lane->ops.explain = explain_incident;
	lane->ops.cq_overrun = report_overrun;
	lane->engine.store = store;
	lane->pump.receive = receive;
}
