/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/recv_queue.h"

int recv_queue_init(struct recv_queue *queue, struct engine *engine, const void *domain,
		    uint32_t max_wr, uint32_t max_sge)
{
	*queue = (struct recv_queue){ engine, domain, .max_wr = max_wr, .max_sge = max_sge };
	if (max_wr > XROCE_MAX_WR)
		return engine_refuse(engine, EINVAL, "the receive queue is deeper than max_qp_wr");
	if (max_sge > XROCE_MAX_SGE)
		return engine_refuse(engine, EINVAL,
				     "the receive queue has more SGEs than max_sge");
	if (!ring_init(&queue->ring, max_wr, recv_wqe_size(max_sge)))
		return engine_refuse(engine, ENOMEM, "no memory for the receive queue");
	return 0;
}

void recv_queue_free(struct recv_queue *queue)
{
	free(queue->ring.entries);
}

static int post_one(struct recv_queue *queue, const struct ibv_recv_wr *wr)
{
	struct recv_wqe *wqe = ring_at(&queue->ring, queue->ring.tail);
	uint64_t length = 0;

	if ((uint32_t)wr->num_sge > queue->max_sge)
		return engine_refuse(queue->engine, EINVAL, "num_sge is above the queue's limit");
	if (ring_count(&queue->ring) == queue->max_wr)
		return engine_refuse(queue->engine, ENOMEM, "the receive queue is full");
	for (int i = 0; i < wr->num_sge; i++) {
		wqe->sges[i] = wr->sg_list[i];
		length += wr->sg_list[i].length;
	}
	wqe->wr_id = wr->wr_id;
	wqe->length = MIN(length, XROCE_MAX_MESSAGE);
	wqe->sge_count = wr->num_sge;
	queue->ring.tail++;
	return 0;
}

int recv_queue_post(struct recv_queue *queue, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	for (; wr; wr = wr->next) {
		int error = post_one(queue, wr);

		if (error) {
			*bad_wr = wr;
			return error;
		}
	}
	return 0;
}

const struct recv_wqe *recv_queue_take(struct recv_queue *queue)
{
	return ring_count(&queue->ring) ? ring_at(&queue->ring, queue->ring.head++) : NULL;
}

const struct recv_wqe *srq_take(struct srq *srq)
{
	const struct recv_wqe *wqe = recv_queue_take(&srq->queue);

	if (ring_count(&srq->queue.ring) < srq->limit) {
		srq->limit = 0;
		srq->queue.engine->ops->srq_limit_reached(srq);
	}
	return wqe;
}

int srq_init(struct srq *srq, struct engine *engine, const void *domain,
	     const struct ibv_srq_attr *attr)
{
	*srq = (struct srq){ 0 };
	if (!attr->max_wr)
		return engine_refuse(engine, EINVAL, "max_wr is 0");
	return recv_queue_init(&srq->queue, engine, domain, attr->max_wr, MAX(attr->max_sge, 1));
}

int srq_join_xrc(struct srq *srq, const void *xrc_domain, struct cq *cq)
{
	struct engine *engine = srq->queue.engine;
	uint32_t number;

	do
		number = engine->ops->random(engine) & ROCE_QPN_MASK;
	while (!number || table_find(&engine->xrc_srqs, number));
	if (table_insert(&engine->xrc_srqs, &srq->entry, number))
		return engine_refuse(engine, ENOMEM, "no memory for the SRQ's number");
	srq->xrc_domain = xrc_domain;
	srq->cq = cq;
	return 0;
}

struct srq *srq_find_xrc(struct engine *engine, const void *xrc_domain, uint32_t number)
{
	struct table_entry *entry = table_find(&engine->xrc_srqs, number);
	struct srq *srq = entry ? container_of(entry, struct srq, entry) : NULL;

	return srq && srq->xrc_domain == xrc_domain ? srq : NULL;
}

static int resize(struct recv_queue *queue, uint32_t max_wr)
{
	struct recv_queue resized;
	int error = recv_queue_init(&resized, queue->engine, queue->domain, max_wr, queue->max_sge);

	if (error)
		return error;
	for (const struct recv_wqe *wqe; (wqe = recv_queue_take(queue));)
		memcpy(ring_at(&resized.ring, resized.ring.tail++), wqe,
		       recv_wqe_size(wqe->sge_count));
	recv_queue_free(queue);
	queue->ring = resized.ring;
	queue->max_wr = max_wr;
	return 0;
}

int srq_modify(struct srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	struct recv_queue *queue = &srq->queue;
	uint32_t max_wr = mask & IBV_SRQ_MAX_WR ? attr->max_wr : queue->max_wr;
	uint32_t limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : srq->limit;

	if (mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
		return engine_refuse(queue->engine, EINVAL, "the mask has unknown bits");
	if (!max_wr || max_wr < ring_count(&queue->ring) || max_wr < limit)
		return engine_refuse(queue->engine, EINVAL,
				     "max_wr is 0, or below srq_limit or what is posted");

	int error = max_wr == queue->max_wr ? 0 : resize(queue, max_wr);

	if (!error)
		srq->limit = limit;
	return error;
}

void srq_free(struct srq *srq)
{
	if (srq->xrc_domain)
		table_remove(&srq->queue.engine->xrc_srqs, &srq->entry);
	recv_queue_free(&srq->queue);
}
