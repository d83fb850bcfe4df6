/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/polling.h"

#include "base/user_memory.h"
#include "check/arming.h"
#include "check/buffers.h"
#include "check/poison.h"
#include "check/delays.h"
#include "check/timing.h"
#include "trace/trace.h"
#include "verbs/poll.h"

#define LONGEST_LATENESS (64 * MICROSECOND)

enum {
	/* Of the GRH's room, when an IPv4 header is at its end. */
	UNDEFINED_GRH_BYTES = ROCE_GRH_SIZE - IPV4_HEADER_SIZE
};

static void return_sends(struct queue *queue, const struct ibv_wc *wc)
{
	/* After an error each request has a completion, signalled or not. */
	uint32_t end = queue->qp->sq.ring.head - queue->qp->send_completions.unpolled;

	for (bool is_last = false; !is_last && (int32_t)(end - queue->ring.head) > 0;) {
		uint32_t index = queue->ring.head;

		/* Where overruns are ignored, earlier completions may have been lost. */
		is_last = !wc->status && !queue->qp->send_cq->ignore_overrun &&
			  request_at(queue, index)->flags & IBV_SEND_SIGNALED;
		if (!wc->status)
			buffers_returned(queue, index);
		queue_retire(queue, index, wc);
	}
}

static void poison_grh(const struct queue *queue, const struct request *request)
{
	uint8_t bytes[UNDEFINED_GRH_BYTES];
	void *grh = (void *)(uintptr_t)request->sges->addr;

	if (request->sges->length >= sizeof(bytes) &&
	    is_covered_once(lane_holding(queue->engine), request->sges, sizeof(bytes)) &&
	    user_memory_copy(bytes, grh, 1) && !*bytes)
		user_memory_copy(grh, memset(bytes, poison, sizeof(bytes)), sizeof(bytes));
}

static void return_receive(const struct qp *qp, const struct ibv_wc *wc)
{
	struct queue *queue = receives_of(qp);
	uint32_t index;

	poison_lift_queue(&tracked_qp_of(qp)->receives);
	if (!queue_find(queue, wc->wr_id, &index))
		return;
	/* Where receives share a wr_id, only a QP's own queue says which one this is. */
	if (wc->wc_flags & IBV_WC_GRH && !qp->srq)
		poison_grh(queue, request_at(queue, index));
	queue_retire(queue, index, wc);
}

#define POISON(field) memset(&(field), poison, sizeof(field))

static void poison_fields(struct ibv_wc *wc)
{
	bool has_length = wc->opcode != IBV_WC_SEND && wc->opcode != IBV_WC_RDMA_WRITE;

	POISON(wc->pkey_index);
	POISON(wc->dlid_path_bits);
	if (!(wc->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV)))
		POISON(wc->imm_data);
	/* A datagram's answer is addressed from these, so they must stay usable. */
	if (wc->wc_flags & IBV_WC_GRH) {
		wc->sl = wc->slid ? wc->sl : poison & XROCE_MAX_SL;
	} else {
		POISON(wc->src_qp);
		POISON(wc->slid);
		POISON(wc->sl);
	}
	if (wc->status || !has_length)
		POISON(wc->byte_len);
	if (wc->status) {
		POISON(wc->opcode);
		POISON(wc->wc_flags);
	}
}

/* NULL for a receive of an XRC SRQ, whose QP may be gone. */
static struct qp *source_of(const struct cq *cq, const struct completion *completion)
{
	return completion->source && !completion->purged
		       ? engine_find_qp(cq->engine, completion->wc.qp_num)
		       : NULL;
}

/* Only one that would raise no event, and that no event of its CQ or its QP has promised. */
static bool is_late(const struct tracked_cq *tracked)
{
	const struct cq *cq = tracked->cq;
	const struct completion *oldest = &cq->entries[cq->first];

	if (cq->arming || oldest->time <= tracked->last_event_at ||
	    cq->engine->now >= oldest->time + tracked->lateness || cq->count > 1)
		return false;

	const struct qp *qp = source_of(cq, oldest);

	return qp && qp->state == IBV_QPS_RTS;
}

static void end_requests(struct cq *cq, const struct completion *completion)
{
	const struct qp *qp = source_of(cq, completion);

	if (qp && completion->source == &qp->send_completions)
		return_sends(&tracked_qp_of(qp)->sends, &completion->wc);
	else if (qp)
		return_receive(qp, &completion->wc);
}

static const struct completion *pop(struct cq *cq)
{
	struct tracked_cq *tracked = tracked_cq_of(cq);

	if (unlikely(tracked->armed_with_completions))
		arming_note_poll(tracked);
	if (!cq->count && !list_empty(&tracked->delays))
		delays_note_empty_poll(tracked);
	if (!cq->count || is_late(tracked))
		return NULL;
	tracked->shown = *cq_pop(cq);
	if (cq->arming == CQ_ARMED)
		tracked->spare_event_at = cq->engine->now;
	if (unlikely(is_tracing))
		trace_completion((struct ibv_cq *)tracked->tracked.handle, &tracked->shown.wc);
	end_requests(cq, &tracked->shown);
	if (is_checking) {
		poison_fields(&tracked->shown.wc);
		tracked->lateness = random_delay(cq->engine->now, LONGEST_LATENESS);
	}
	return &tracked->shown;
}

static bool is_usable(const char *verb, struct ibv_cq *cq)
{
	if (likely(!is_destroyed(cq_of(cq)->object.tracked)))
		return true;
	VERB_NAMED(verb);
	check_handle(TYPE_CQ, cq);
	return false;
}

static int checked_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
	return is_usable("ibv_poll_cq", cq) ? poll_by(pop, cq, most, wc) : -EINVAL;
}

static int checked_take_next(struct ibv_cq_ex *cq, bool is_first)
{
	return take_next_by(pop, cq, is_first);
}

static int checked_start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	return is_usable("ibv_start_poll", ibv_cq_ex_to_cq(cq))
		       ? start_poll_by(checked_take_next, cq, attr)
		       : EINVAL;
}

static int checked_next_poll(struct ibv_cq_ex *cq)
{
	return checked_take_next(cq, false);
}

static void check_reading(const struct verbs_cq *cq, const char *field, uint64_t flag)
{
	const struct tracked_cq *tracked = tracked_cq_of(&cq->cq);

	if (unlikely(flag & ~tracked->wc_flags))
		report(AN_ERROR(UNDEFINED_FIELD, HERE("read at"), made_at(&tracked->tracked)),
		       "The program reads %s, which the CQ's wc_flags do not ask for.\n"
		       "An adapter's library may have no function for it, and the call then crashes.",
		       field);
	else if (unlikely(cq->current.wc.status) && strcmp(field, "qp_num") != 0 &&
		 strcmp(field, "vendor_err") != 0)
		report(A_NOTE(UNDEFINED_FIELD, HERE("read at"), made_at(&tracked->tracked)),
		       "The program reads %s of a completion that has failed.\n"
		       "An adapter defines only wr_id, status, qp_num and vendor_err then.",
		       field);
}

#define DEFINE_READER(type, name, field, flag)               \
	static type read_##name(struct ibv_cq_ex *cq)        \
	{                                                    \
		check_reading(extended_of(cq), #name, flag); \
		return extended_of(cq)->current.field;       \
	}
#define SET_READER(type, name, field, flag) cq->read_##name = read_##name;

COMPLETION_READERS(DEFINE_READER)

void polling_take_over_cq(struct ibv_cq_ex *cq)
{
	COMPLETION_READERS(SET_READER)
	cq->start_poll = checked_start_poll;
	cq->next_poll = checked_next_poll;
}

void polling_take_over(struct ibv_context *context)
{
	context->ops.poll_cq = checked_poll_cq;
}
