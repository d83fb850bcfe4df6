/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Work requests as the program must think of them: from the post until it has polled their
 * completion, or a later one. Each function needs the queue's lane locked, unless it says
 * otherwise.
 */
#pragma once

#include "check/timing.h"
#include "check/tracked.h"

struct request {
	uint64_t wr_id;
	struct stack *posted;
	uint64_t posted_at;
	uint64_t length;
	bool is_over; /* a receive, while older ones of its SRQ are not */

	/* Of a send. */
	uint8_t opcode, flags;
	bool has_checksum;
	uint32_t checksum; /* of its bytes, when it was posted and then when it started */
	uint32_t rkey;
	uint64_t remote_address;
	const struct ibv_ah *ah;
	pthread_t thread;

	uint32_t sge_count; /* 0 if it is inline */
	struct ibv_sge sges[];
};

struct tracked_cq {
	struct tracked tracked;
	struct cq *cq;
	uint64_t wc_flags;
	uint32_t sends, receives; /* that will complete here, and have not been polled */
	struct completion shown; /* the last, with its undefined fields poisoned */
	struct list delays; /* QPs whose delay ends with its polls */
	uint64_t lateness; /* of the next completion */
	uint64_t last_event_at;
	uint64_t spare_event_at; /* when a completion was polled while it was armed; 0 after an
				    event */

	struct tracked_channel *channel;
	struct stack *armed_with_completions; /* atomic; and not polled since */
	struct list stalled; /* under the checker's lock; its event is being withheld */
	uint64_t stalled_at;
	uint32_t count_at_rescue; /* atomic; 0 unless it got the withheld event after all */
};

struct tracked_channel {
	struct tracked tracked;
	unsigned int armed_cqs; /* atomic */
};

struct queue {
	struct list link; /* among all, under the checker's lock */
	struct tracked *owner;
	struct device *device;
	struct engine *const *engine;
	const uint32_t *max_wr;
	struct qp *qp; /* NULL for an SRQ */
	struct tracked_cq *cq; /* likewise */
	bool is_for_sends; /* and then its indexes are those of the QP's send queue */
	struct ring ring;
	uint32_t after_last_match;
	uint32_t signalled, fetches;
};

struct tracked_qp {
	struct tracked tracked;
	struct queue sends, receives;
	struct list delay; /* on its send CQ's list */
	uint64_t delayed_until;
	bool is_settling; /* see delay_await_end() */
	enum expense delay_expense;
	unsigned int polls_to_delay;
	struct xroce_qp_end end;
};

struct tracked_srq {
	struct tracked tracked;
	struct queue receives;
};

static inline struct tracked_cq *tracked_cq_of(const struct cq *cq)
{
	return (struct tracked_cq *)container_of(cq, struct verbs_cq, cq)->object.tracked;
}

/* NULL while it is being made. */
static inline struct tracked_qp *tracked_qp_of(const struct qp *qp)
{
	const struct list *handles = &container_of(qp, struct shared_qp, qp)->handles;

	return (struct tracked_qp *)list_first(handles, struct verbs_qp, in_shared)->object.tracked;
}

static inline struct queue *shared_receives_of(const struct srq *srq)
{
	return &((struct tracked_srq *)container_of(srq, struct verbs_srq, srq)->object.tracked)
			->receives;
}

static inline struct queue *receives_of(const struct qp *qp)
{
	return qp->srq ? shared_receives_of(qp->srq) : &tracked_qp_of(qp)->receives;
}

static inline struct request *request_at(const struct queue *queue, uint32_t index)
{
	return ring_at(&queue->ring, index);
}

static inline struct place posted_at(const struct request *request)
{
	return (struct place){ "posted at", request ? request->posted : NULL };
}

/* These two are for a send. */
static inline bool device_has_started(const struct queue *queue, uint32_t index)
{
	return (int32_t)(index - queue->qp->requester.started) < 0;
}

static inline bool device_has_finished(const struct queue *queue, uint32_t index)
{
	return (int32_t)(index - queue->qp->sq.ring.head) < 0;
}

static inline bool fetches(const struct queue *queue, const struct request *request)
{
	return queue->is_for_sends && operations[request->opcode].fetches;
}

/* As "The WRITE with wr_id 0x7 on QP 0x4a21". */
struct description {
	char text[96];
};

struct description describe(const struct queue *queue, const struct request *request);

/* These need no lock. A queue is searched only while it is listed. */
void queue_start(struct queue *queue, uint32_t max_sge);
void queue_list(struct queue *queue, bool is_listed);
void queue_free(struct queue *queue);
void queues_forget(void);

/* The caller fills in the rest, and then counts it. */
struct request *queue_add(struct queue *queue, uint64_t wr_id, const struct ibv_sge *sges,
			  int count, struct stack *posted);
void queue_count(struct queue *queue, const struct request *request, int change);
/* wc is NULL if it ends without one. */
void queue_retire(struct queue *queue, uint32_t index, const struct ibv_wc *wc);
void queue_retire_all(struct queue *queue);
/* The index of the live request with this wr_id that most likely is meant, or false. */
bool queue_find(const struct queue *queue, uint64_t wr_id, uint32_t *index);

typedef void request_visitor(struct queue *queue, uint32_t index, void *context);

/*
 * Visits every live request of the process, from within the lane, and pays for it. False if another
 * lane was busy.
 */
bool requests_search(struct lane *lane, enum expense expense, request_visitor *visit,
		     void *context);
/* The same for the sends of one device, from outside, and without fail. */
void sends_visit(struct device *device, request_visitor *visit, void *context);
/* For the trace, which would otherwise lack what was never completed. */
void requests_end_at_exit(void);
