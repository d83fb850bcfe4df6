/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Send queues: checking and keeping work requests, and completing them in order. */
#pragma once

#include "base/newer_verbs.h"
#include "base/gid.h"
#include "transport/flush.h"
#include "transport/memory.h"
#include "transport/ring.h"

struct address_handle {
	struct ibv_ah ibv;
	struct path path;
};

static inline struct path_options path_options_of(const struct ibv_ah_attr *vector)
{
	const struct ibv_global_route *grh = &vector->grh;
	/* Linux replaces a unicast hop limit with IP's, so programs that give 1 cross routers. */
	uint8_t hop_limit = gid_is_multicast(grh->dgid.raw) ? grh->hop_limit : 0;

	return (struct path_options){ vector->sl, grh->traffic_class, hop_limit,
				      .flow_label = grh->flow_label };
}

/* What a work request's opcode means. */
struct operation {
	uint32_t qp_types; /* a bit for each enum ibv_qp_type that has it */
	enum ibv_wc_opcode completion;
	uint8_t first, middle, last, only; /* enum roce_operation */
	bool local; /* sends no packet */
	bool answered; /* done by its own response, never by an ACK */
	bool fetches; /* the response's data goes to its SGEs */
};

extern const struct operation operations[IBV_WR_ATOMIC_WRITE + 1];

struct send_wqe {
	uint64_t wr_id;
	int64_t first_psn; /* this and packets are set when it starts */
	uint32_t packets;
	uint32_t length;
	uint8_t opcode; /* enum ibv_wr_opcode */
	uint8_t flags; /* enum ibv_send_flags */
	uint8_t status; /* enum ibv_wc_status; an error waits here until all before it are done */
	uint8_t sge_count;
	uint32_t immediate; /* or the key to invalidate */
	union {
		struct {
			struct {
				uint64_t address;
				uint32_t rkey;
				uint32_t srq_number;
				uint64_t swap_or_add, compare;
			} remote;
			/* Once status is an error. Of the other members it spoils only the path. */
			uint8_t cause;
		};
		struct {
			struct path path; /* a copy, since the handle may be destroyed */
			uint32_t qpn, qkey;
		} datagram;
		struct {
			struct flush_request request;
			uint32_t srq_number;
		} flush; /* the work request's own length is 0: it has no payload (oA19-2) */
		struct window_bind bind;
	};
	struct ibv_sge sges[]; /* or the inline bytes */
};

static inline int64_t wqe_end(const struct send_wqe *wqe)
{
	return wqe->first_psn + wqe->packets;
}

/* What its SGEs' regions must allow. */
static inline uint32_t wqe_local_rights(const struct send_wqe *wqe)
{
	return operations[wqe->opcode].fetches ? IBV_ACCESS_LOCAL_WRITE : 0;
}

static inline void wqe_fail(struct send_wqe *wqe, enum ibv_wc_status status, enum cause cause)
{
	wqe->status = status;
	wqe->cause = cause;
}

struct send_queue {
	struct ring ring;
	uint32_t max_wr, max_sge, max_inline;
	bool signal_all;
};

int send_queue_init(struct send_queue *queue, struct engine *engine, const struct ibv_qp_cap *cap);

/* With all_or_none, a bad request takes back those before it. */
int send_queue_post(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
		    bool all_or_none);
/* The same, but the queue is full once so many slots are taken. They are at most max_wr. */
int send_queue_post_within(struct qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
			   bool all_or_none, uint32_t slots);

void send_queue_complete_oldest(struct qp *qp, enum ibv_wc_status status);
void send_queue_flush(struct qp *qp);
