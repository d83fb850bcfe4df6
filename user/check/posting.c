/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/posting.h"

#include "check/buffers.h"
#include "check/calls.h"
#include "check/delays.h"
#include "runtime/adapter.h"
#include "verbs/post.h"

/* Unwinding the stack takes too long for a lock that the lane's thread needs. */
static PER_THREAD struct stack *poster;

void posting_reset(struct tracked_qp *qp)
{
	list_remove(&qp->delay);
	queue_retire_all(&qp->sends);
	queue_retire_all(&qp->receives);
}

static void check_cq_size(const struct queue *queue, const struct request *request)
{
	const struct tracked_cq *cq = queue->cq;

	if (likely(cq->sends + cq->receives <= cq->cq->capacity) || cq->cq->ignore_overrun)
		return;
	report(FINDING(CQ_TOO_SMALL, queue->is_for_sends && cq->sends > cq->cq->capacity,
		       posted_at(request), made_at(&cq->tracked), made_at(queue->owner)),
	       "The CQ has %u entries, and %u signalled sends and %u receives are outstanding on it.\n"
	       "If they complete before the next poll, an adapter overruns the CQ and fails its QPs.",
	       cq->cq->capacity, cq->sends, cq->receives);
}

static void check_lengths(const struct queue *queue, const struct request *request,
			  const struct ibv_sge *sges, int count)
{
	for (int i = 0; i < count; i++)
		if (unlikely(!sges[i].length))
			report(A_NOTE(ZERO_LENGTH_SGE, posted_at(request), made_at(queue->owner)),
			       "SGE %d of a %s has the length 0.\n"
			       "Some adapters read that as 2 GiB.",
			       i, describe(queue, request).text);
}

/* is_built: by ibv_wr_*(), whose inline data has no SGE of the program's. */
static void record_send(struct queue *queue, const struct ibv_send_wr *wr, bool is_built)
{
	const struct qp *qp = queue->qp;
	const struct send_wqe *wqe = ring_at(&qp->sq.ring, queue->ring.tail);
	struct request *request = queue_add(queue, wr->wr_id, wqe->sges, wqe->sge_count, poster);

	request->length = wqe->length;
	request->opcode = wqe->opcode;
	request->flags = wqe->flags | (qp->sq.signal_all ? IBV_SEND_SIGNALED : 0);
	request->thread = pthread_self();
	if (qp->type == IBV_QPT_UD) {
		request->ah = wr->wr.ud.ah;
	} else {
		request->remote_address = wqe->remote.address;
		request->rkey = wqe->remote.rkey;
	}
	queue_count(queue, request, 1);
	check_lengths(queue, request, wr->sg_list,
		      wqe->flags & IBV_SEND_INLINE && !is_built && !operations[wr->opcode].local
			      ? wr->num_sge
			      : wqe->sge_count);
	if (request->flags & IBV_SEND_SIGNALED)
		check_cq_size(queue, request);
	if (is_checking)
		buffers_posted(queue, queue->ring.tail - 1);
}

static uint64_t length_of(const struct ibv_send_wr *wr)
{
	bool has_data = wr->opcode < ARRAY_SIZE(operations) && !operations[wr->opcode].local &&
			wr->opcode != IBV_WR_FLUSH && wr->num_sge <= XROCE_MAX_SGE;
	uint64_t length = 0;

	for (int i = 0; has_data && i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

/* How many of the list come before one that must be refused, up to most. *error says why. */
static uint32_t count_acceptable(const struct qp *qp, const struct ibv_send_wr *wr, uint32_t most,
				 int *error)
{
	uint32_t count = 0;

	for (; wr && count < most; wr = wr->next, count++) {
		if (wr->opcode < 32 && adapter->lacked_opcodes >> wr->opcode & 1)
			*error = refuse_by(ADAPTER_LACKS, EINVAL, "%s lacks the opcode %u",
					   adapter->title, wr->opcode);
		else if (adapter_is_chosen() && length_of(wr) > adapter->max_message)
			*error = refuse_by(ADAPTER_LIMIT, EINVAL,
					   "the message is longer than the %u bytes of %s",
					   adapter->max_message, adapter->title);
		else if (qp->type == IBV_QPT_UD && !check_handle(TYPE_AH, wr->wr.ud.ah))
			*error = EINVAL;
		if (*error)
			return count;
	}
	return most;
}

/* As send_queue_post(), but an unsignalled request has its slot until a later one is polled. */
static int enqueue_within_room(struct queue *queue, struct ibv_send_wr *wr,
			       struct ibv_send_wr **bad_wr, bool all_or_none, int *refusal)
{
	struct qp *qp = queue->qp;
	uint32_t depth = qp->sq.max_wr,
		 taken = ring_count(&qp->sq.ring) + qp->send_completions.unpolled;
	bool counts_slots = (is_checking || adapter_is_chosen()) && !qp->send_cq->ignore_overrun;
	uint32_t room = depth - (counts_slots ? MIN(ring_count(&queue->ring), depth) : taken);
	uint32_t slots = MIN(depth, taken + count_acceptable(qp, wr, room, refusal));
	int error = send_queue_post_within(qp, wr, bad_wr, all_or_none, slots);

	for (; queue->ring.tail != qp->sq.ring.tail; wr = wr->next)
		record_send(queue, wr, all_or_none);
	return error;
}

/* Returns whether the post is to go on as if there were room. */
static bool report_full_queue(struct queue *queue)
{
	uint32_t depth = queue->qp->sq.max_wr, used = ring_count(&queue->ring);
	struct place here = { "posted at", poster };

	if (!is_checking)
		return false;
	if (queue->signalled || !used || !qp_can_send(queue->qp)) {
		report(A_NOTE(SEND_QUEUE_FULL, here, made_at(queue->owner)),
		       "%s has %u slots, and %u requests hold theirs until a completion is polled.\n"
		       "The post fails with ENOMEM, as on an adapter.",
		       tracked_name(queue->owner).text, depth, used);
		return false;
	}
	report(AN_ERROR(UNSIGNALLED_OVERFLOW, here, made_at(queue->owner)),
	       "%s has %u slots, and its last %u requests were unsignalled.\n"
	       "An adapter frees them only when a later completion is polled, so this post would fail with ENOMEM.",
	       tracked_name(queue->owner).text, depth, used);
	if (adapter_is_chosen())
		return false;
	while (queue->ring.head != queue->qp->sq.ring.head)
		queue_retire(queue, queue->ring.head, NULL);
	return ring_count(&queue->ring) < used;
}

static int enqueue_sends(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
			 bool all_or_none)
{
	struct tracked_qp *tracked = tracked_qp_of(qp);
	struct queue *queue = &tracked->sends;
	uint32_t first = qp->sq.ring.tail;
	int error, refusal = 0;

	if (!qp->send_cq)
		return send_queue_post(qp, wr, bad_wr, all_or_none);
	/* A turn would open the window only as it ends, and the new request would get no other. */
	qp_act_on_delayed_ack(qp);
	while ((error = enqueue_within_room(queue, wr, bad_wr, all_or_none, &refusal)) == ENOMEM &&
	       !refusal && report_full_queue(queue))
		wr = all_or_none ? wr : *bad_wr;
	if (qp->requester.cursor == first && first != qp->sq.ring.tail)
		delay_sends(tracked);
	if (error != ENOMEM || !refusal)
		return error;
	/* The true reason has been given. */
	qp->engine->refusal = NULL;
	return refusal;
}

static void record_receives(struct queue *queue, const struct ibv_recv_wr *wr,
			    const struct ibv_recv_wr *end)
{
	for (; wr != end; wr = wr->next) {
		const struct request *request =
			queue_add(queue, wr->wr_id, wr->sg_list, wr->num_sge, poster);

		queue_count(queue, request, 1);
		check_lengths(queue, request, wr->sg_list, wr->num_sge);
		if (queue->cq)
			check_cq_size(queue, request);
		if (is_checking)
			buffers_posted(queue, queue->ring.tail - 1);
	}
}

static int enqueue_receives(struct qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int error = qp_post_recv(qp, wr, bad_wr);

	record_receives(&tracked_qp_of(qp)->receives, wr, error ? *bad_wr : NULL);
	return error;
}

/* An XRC completion does not say which SRQ it is from, so those receives are not followed. */
static int enqueue_shared_receives(struct recv_queue *queue, struct ibv_recv_wr *wr,
				   struct ibv_recv_wr **bad_wr)
{
	const struct srq *srq = container_of(queue, struct srq, queue);
	int error = recv_queue_post(queue, wr, bad_wr);

	if (!srq->xrc_domain)
		record_receives(shared_receives_of(srq), wr, error ? *bad_wr : NULL);
	return error;
}

static int checked_post_requests(struct ibv_qp *qp, struct ibv_send_wr *wr,
				 struct ibv_send_wr **bad_wr, bool all_or_none)
{
	poster = stack_now();
	return post_sends_by(enqueue_sends, qp, wr, bad_wr, all_or_none);
}

static int checked_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	DATA_CALL("ibv_post_send", qp_of(qp)->object.tracked,
		  checked_post_requests(qp, wr, bad_wr, false), (*bad_wr = wr, EINVAL), qp, wr);
}

static int post_built(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
		      bool all_or_none)
{
	DATA_CALL("ibv_wr_complete", qp_of(qp)->object.tracked,
		  checked_post_requests(qp, wr, bad_wr, all_or_none), (*bad_wr = wr, EINVAL), qp,
		  wr);
}

static int checked_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	poster = stack_now();
	DATA_CALL("ibv_post_recv", qp_of(qp)->object.tracked,
		  post_receives_by(enqueue_receives, qp, wr, bad_wr), (*bad_wr = wr, EINVAL), qp,
		  wr);
}

static int checked_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
				 struct ibv_recv_wr **bad_wr)
{
	poster = stack_now();
	DATA_CALL("ibv_post_srq_recv", srq_of(srq)->object.tracked,
		  post_shared_receives_by(enqueue_shared_receives, srq, wr, bad_wr),
		  (*bad_wr = wr, EINVAL), srq, wr);
}

/* The calls that follow it cannot fail, and have nowhere to put their requests. */
static void start_on_destroyed(struct ibv_qp_ex *qp)
{
	VERB_NAMED("ibv_wr_start");
	check_handle(TYPE_QP, &qp->qp_base);
	abort();
}

void posting_forbid(struct ibv_qp *destroyed)
{
	qp_of(destroyed)->extended.wr_start = start_on_destroyed;
}

void posting_take_over(struct ibv_context *context)
{
	context_of(context)->post_requests = post_built;
	context->ops.post_send = checked_post_send;
	context->ops.post_recv = checked_post_recv;
	context->ops.post_srq_recv = checked_post_srq_recv;
}
