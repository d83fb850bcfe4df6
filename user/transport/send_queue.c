/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/send_queue.h"

#include "transport/qp.h"

#define RELIABLE (1 << IBV_QPT_RC | 1 << IBV_QPT_XRC_SEND)
#define CONNECTED (RELIABLE | 1 << IBV_QPT_UC)
#define ANY (CONNECTED | 1 << IBV_QPT_UD)
#define SEGMENTED(kind, suffix)                                                \
	ROCE_##kind##_FIRST, ROCE_##kind##_MIDDLE, ROCE_##kind##_LAST##suffix, \
		ROCE_##kind##_ONLY##suffix

const struct operation operations[] = {
	[IBV_WR_SEND] = { ANY, IBV_WC_SEND, SEGMENTED(SEND, ), .local = false },
	[IBV_WR_SEND_WITH_IMM] = { ANY, IBV_WC_SEND, SEGMENTED(SEND, _IMM), .local = false },
	[IBV_WR_SEND_WITH_INV] = { RELIABLE, IBV_WC_SEND, SEGMENTED(SEND, _INV), .local = false },
	[IBV_WR_RDMA_WRITE] = { CONNECTED, IBV_WC_RDMA_WRITE, SEGMENTED(WRITE, ), .local = false },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { CONNECTED, IBV_WC_RDMA_WRITE, SEGMENTED(WRITE, _IMM),
					 .local = false },
	[IBV_WR_RDMA_READ] = { RELIABLE, IBV_WC_RDMA_READ, .only = ROCE_READ_REQUEST,
			       .answered = true, .fetches = true },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { RELIABLE, IBV_WC_COMP_SWAP, .only = ROCE_COMPARE_SWAP,
					.answered = true, .fetches = true },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { RELIABLE, IBV_WC_FETCH_ADD, .only = ROCE_FETCH_ADD,
					  .answered = true, .fetches = true },
	[IBV_WR_ATOMIC_WRITE] = { RELIABLE, IBV_WC_ATOMIC_WRITE, .only = ROCE_ATOMIC_WRITE,
				  .answered = true },
	[IBV_WR_FLUSH] = { RELIABLE, IBV_WC_FLUSH, .only = ROCE_FLUSH, .answered = true },
	[IBV_WR_LOCAL_INV] = { CONNECTED, IBV_WC_LOCAL_INV, .local = true },
	[IBV_WR_BIND_MW] = { CONNECTED, IBV_WC_BIND_MW, .local = true },
};

enum {
	ATOMIC_SIZE = 8,
	CONTROLLED_QKEY_BIT = 31
};

int send_queue_init(struct send_queue *queue, struct engine *engine, const struct ibv_qp_cap *cap)
{
	if (cap->max_send_wr > XROCE_MAX_WR)
		return engine_refuse(engine, EINVAL, "max_send_wr is above max_qp_wr");
	if (cap->max_send_sge > XROCE_MAX_SGE)
		return engine_refuse(engine, EINVAL, "max_send_sge is above max_sge");
	if (cap->max_inline_data > XROCE_MAX_INLINE)
		return engine_refuse(engine, EINVAL, "max_inline_data is above 1024");

	/* Inline bytes take the place of the SGEs, so each gets the room of the larger. */
	*queue = (struct send_queue){ .max_wr = cap->max_send_wr,
				      .max_sge = MAX(cap->max_send_sge, 1) };
	queue->max_inline = MAX(cap->max_inline_data, queue->max_sge * sizeof(struct ibv_sge));
	if (!ring_init(&queue->ring, queue->max_wr, sizeof(struct send_wqe) + queue->max_inline))
		return engine_refuse(engine, ENOMEM, "no memory for the send queue");
	return 0;
}

/* Each of these returns NULL, or why the request is invalid. */

static const char *take_data(const struct send_queue *queue, struct send_wqe *wqe,
			     const struct ibv_send_wr *wr)
{
	bool is_inline = wqe->flags & IBV_SEND_INLINE;
	uint8_t *inline_bytes = (uint8_t *)wqe->sges;
	uint64_t length = 0;

	if ((uint32_t)wr->num_sge > (is_inline ? XROCE_MAX_SGE : queue->max_sge))
		return "num_sge is above the QP's max_send_sge";
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		if (!is_inline)
			wqe->sges[wqe->sge_count++] = *sge;
		else if (length + sge->length > queue->max_inline)
			return "the inline data is longer than the QP's max_inline_data";
		else if (sge->length)
			memcpy(inline_bytes + length, (void *)(uintptr_t)sge->addr, sge->length);
		length += sge->length;
	}
	wqe->length = length;
	return length > XROCE_MAX_MESSAGE ? "the message is longer than 2 GiB" : NULL;
}

static const char *take_datagram(const struct qp *qp, struct send_wqe *wqe,
				 const struct ibv_send_wr *wr)
{
	uint32_t qkey = wr->wr.ud.remote_qkey;

	if (!wr->wr.ud.ah)
		return "a datagram needs an address handle";
	wqe->datagram.path = container_of(wr->wr.ud.ah, struct address_handle, ibv)->path;
	wqe->datagram.qpn = wr->wr.ud.remote_qpn & ROCE_QPN_MASK;
	wqe->datagram.qkey = qkey >> CONTROLLED_QKEY_BIT ? qp->attr.qkey : qkey;
	return NULL;
}

static const char *take_remote(struct send_wqe *wqe, const struct ibv_send_wr *wr)
{
	bool swaps = wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

	wqe->remote.srq_number = wr->qp_type.xrc.remote_srqn;
	if (!swaps && wr->opcode != IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wqe->remote.address = wr->wr.rdma.remote_addr;
		wqe->remote.rkey = wr->wr.rdma.rkey;
		return wr->opcode == IBV_WR_ATOMIC_WRITE && wqe->length != ATOMIC_SIZE
			       ? "an ATOMIC WRITE takes 8 bytes"
			       : NULL;
	}
	if (wqe->length < ATOMIC_SIZE)
		return "an atomic needs 8 bytes for its result";
	wqe->length = ATOMIC_SIZE;
	wqe->remote.address = wr->wr.atomic.remote_addr;
	wqe->remote.rkey = wr->wr.atomic.rkey;
	wqe->remote.swap_or_add = swaps ? wr->wr.atomic.swap : wr->wr.atomic.compare_add;
	wqe->remote.compare = swaps ? wr->wr.atomic.compare_add : 0;
	return NULL;
}

static const char *take_bind(struct send_wqe *wqe, const struct ibv_send_wr *wr)
{
	const struct ibv_mw_bind_info *info = &wr->bind_mw.bind_info;

	if (!wr->bind_mw.mw || (info->length && !info->mr))
		return "a bind needs a window and a region";
	if (info->mw_access_flags & ~(REMOTE_RIGHTS | IBV_ACCESS_FLUSH_GLOBAL |
				      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ZERO_BASED))
		return "mw_access_flags has bits that a window cannot have";
	wqe->bind = (struct window_bind){
		.rkey = (wr->bind_mw.mw->rkey & ~0xffU) | (wr->bind_mw.rkey & 0xff),
		.lkey = info->mr ? info->mr->lkey : 0,
		.access = info->mw_access_flags,
		.address = info->addr,
		.length = info->length,
	};
	return NULL;
}

static const char *take_flush(struct send_wqe *wqe, const struct ibv_send_wr *wr)
{
	struct flush_request flush = flush_request_load(wr);

	if (!flush_kind_is_known(flush.placement, flush.selectivity))
		return "a FLUSH needs a known placement type and level, from ibv_wr_flush()";
	if (flush.selectivity == IBV_FLUSH_MR)
		flush.length = 0;
	if (flush.length > XROCE_MAX_MESSAGE)
		return "the range to flush is longer than 2 GiB";
	wqe->flush.request = flush;
	wqe->flush.srq_number = wr->qp_type.xrc.remote_srqn;
	return NULL;
}

static const char *take_request(const struct qp *qp, struct send_wqe *wqe,
				const struct ibv_send_wr *wr)
{
	if (wr->opcode >= ARRAY_SIZE(operations) ||
	    !(operations[wr->opcode].qp_types >> qp->type & 1))
		return "this type of QP does not have the opcode";

	const struct operation *operation = &operations[wr->opcode];

	wqe->wr_id = wr->wr_id;
	wqe->opcode = wr->opcode;
	wqe->flags = wr->send_flags & ~(operation->fetches ? IBV_SEND_INLINE : 0);
	wqe->immediate = wr->invalidate_rkey;
	wqe->status = wqe->sge_count = wqe->length = 0;
	if (operation->local)
		return wr->opcode == IBV_WR_BIND_MW ? take_bind(wqe, wr) : NULL;
	if (unlikely(wr->opcode == IBV_WR_FLUSH))
		return take_flush(wqe, wr);

	const char *refusal = take_data(&qp->sq, wqe, wr);

	if (refusal)
		return refusal;
	return qp->type == IBV_QPT_UD ? take_datagram(qp, wqe, wr) : take_remote(wqe, wr);
}

static int post_one(struct qp *qp, const struct ibv_send_wr *wr, uint32_t slots)
{
	struct send_queue *queue = &qp->sq;

	if (qp->state < IBV_QPS_RTS || qp->type == IBV_QPT_XRC_RECV)
		return engine_refuse(qp->engine, EINVAL, "the QP is not ready to send");
	/* As on hardware, a signalled request's place is free once its completion is polled. */
	if (ring_count(&queue->ring) + qp->send_completions.unpolled >= slots)
		return engine_refuse(qp->engine, ENOMEM, "the send queue is full");

	struct send_wqe *wqe = ring_at(&queue->ring, queue->ring.tail);
	const char *refusal = take_request(qp, wqe, wr);

	if (refusal)
		return engine_refuse(qp->engine, EINVAL, refusal);
	queue->ring.tail++;
	return 0;
}

int send_queue_post_within(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
			   bool all_or_none, uint32_t slots)
{
	uint32_t tail = qp->sq.ring.tail;
	int error = 0;

	while (wr && !(error = post_one(qp, wr, slots)))
		wr = wr->next;
	if (error)
		*bad_wr = wr;
	if (error && all_or_none)
		qp->sq.ring.tail = tail;
	send_queue_publish(qp);

	if (qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_SQE)
		send_queue_flush(qp);
	else if (qp->sq.ring.tail != tail)
		qp_wake_sending(qp);
	return error;
}

int send_queue_post(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
		    bool all_or_none)
{
	return send_queue_post_within(qp, wr, bad_wr, all_or_none, qp->sq.max_wr);
}

void send_queue_complete_oldest(struct qp *qp, enum ibv_wc_status status)
{
	const struct send_wqe *wqe = ring_at(&qp->sq.ring, qp->sq.ring.head++);

	send_queue_publish(qp);
	if (!status)
		qp_count(qp, sent_msgs);
	else if (status != IBV_WC_WR_FLUSH_ERR)
		qp_count(qp, req_cqe_error);
	/* An error completes even an unsignalled request (section 10.7.3.1). */
	if (!status && !qp->sq.signal_all && !(wqe->flags & IBV_SEND_SIGNALED))
		return;

	struct ibv_wc wc = {
		.wr_id = wqe->wr_id,
		.status = status,
		.opcode = operations[wqe->opcode].completion,
		.byte_len = wqe->length,
		.qp_num = qp_number(qp),
	};

	if (!cq_push(qp->send_cq, &wc, false, &qp->send_completions))
		qp_lost_completion(qp);
}

void send_queue_flush(struct qp *qp)
{
	while (ring_count(&qp->sq.ring))
		send_queue_complete_oldest(qp, IBV_WC_WR_FLUSH_ERR);
	requester_stop(qp);
}
