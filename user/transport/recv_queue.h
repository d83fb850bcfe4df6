/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Receive queues, a QP's own or shared. */
#pragma once

#include "transport/engine.h"
#include "transport/ring.h"

struct recv_wqe {
	uint64_t wr_id;
	uint32_t length;
	uint32_t sge_count;
	struct ibv_sge sges[];
};

static inline size_t recv_wqe_size(uint32_t sge_count)
{
	return sizeof(struct recv_wqe) + sge_count * sizeof(struct ibv_sge);
}

struct recv_queue {
	struct engine *engine;
	const void *domain;
	struct ring ring;
	uint32_t max_wr, max_sge;
};

struct srq {
	struct recv_queue queue;
	uint32_t limit; /* 0 while the event is not armed */
	/* XRC only. */
	struct table_entry entry;
	const void *xrc_domain;
	struct cq *cq;
};

int recv_queue_init(struct recv_queue *queue, struct engine *engine, const void *domain,
		    uint32_t max_wr, uint32_t max_sge);
void recv_queue_free(struct recv_queue *queue);
int recv_queue_post(struct recv_queue *queue, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* The oldest request, valid until the next post, or NULL. */
const struct recv_wqe *recv_queue_take(struct recv_queue *queue);
const struct recv_wqe *srq_take(struct srq *srq);

int srq_init(struct srq *srq, struct engine *engine, const void *domain,
	     const struct ibv_srq_attr *attr);
/* Gives it a number, entry.key, under which XRC senders reach it. */
int srq_join_xrc(struct srq *srq, const void *xrc_domain, struct cq *cq);
struct srq *srq_find_xrc(struct engine *engine, const void *xrc_domain, uint32_t number);
int srq_modify(struct srq *srq, const struct ibv_srq_attr *attr, int mask);
void srq_free(struct srq *srq);
