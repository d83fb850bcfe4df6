/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Queue pairs. Calls that return an errno value leave the cause in the engine's refusal. */
#pragma once

#include "transport/cq.h"
#include "transport/responder.h"

#define REMOTE_RIGHTS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

enum {
	RNR_RETRY_FOR_EVER = 7
};

struct qp_config {
	enum ibv_qp_type type;
	uint32_t qpn;
	const void *domain; /* the protection domain, or for XRC_RECV the XRC domain */
	struct cq *send_cq, *recv_cq;
	struct srq *srq;
	struct ibv_qp_cap cap;
	bool signal_all;
	struct xroce_qp_stats *stats;
};

struct qp {
	struct table_entry entry;
	struct engine *engine;
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	enum roce_service service;
	uint32_t mtu; /* for UD, the caller keeps it at the device's */
	const void *domain;
	struct cq *send_cq, *recv_cq;
	struct cq_source send_completions, recv_completions;
	struct srq *srq;
	struct xroce_qp_stats *stats;
	struct path path;
	bool lost_completion;
	bool gets_whole_gso, peer_gets_whole_gso; /* by the last packet that could tell */
	/* And so it offers no more, though short GSO buffers may come whole. */
	bool padding_was_split;
	bool last_was_in_gso; /* the last full packet that came */
	uint16_t explained; /* a bit for each enum incident_kind, since it was reset */
	uint32_t groups;

	struct list sending_link, replying_link, acknowledging_link;
	struct timer timer;
	uint64_t paused_until; /* by a CNP; 0 when not paused */

	struct send_queue sq;
	struct requester requester;
	struct recv_queue rq;
	struct responder responder;
	struct ibv_qp_attr attr;
};

int qp_init(struct qp *qp, struct engine *engine, const struct qp_config *config);
void qp_free(struct qp *qp);

/* Makes room for so many more reliable QPs. Returns 0 or ENOMEM. */
int qps_reserve(struct engine *engine, uint32_t more);
/*
 * Hands an RC QP to an engine that has room for it, at any moment of its traffic. Its CQs, its SRQ
 * and every other QP that uses them must follow before either engine runs again.
 */
void qp_move(struct qp *qp, struct engine *to, struct xroce_qp_stats *stats);

/* What the caller knows of the device. route is needed when the mask has IBV_QP_AV. */
struct qp_surroundings {
	uint32_t mtu;
	const struct xroce_route *route;
};

/* Changes nothing, so that the caller can find the route only for a change that is allowed. */
int qp_check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
		    uint32_t active_mtu);
int qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask,
	      const struct qp_surroundings *around);
void qp_query(const struct qp *qp, struct ibv_qp_attr *attr);

/* Unless this follows the change to RTS, the peer is taken to have the QP's own rnr_retry. */
static inline void qp_learn_peers_rnr_retry(struct qp *qp, uint8_t rnr_retry)
{
	qp->stats->peer_counts_rnr = rnr_retry != RNR_RETRY_FOR_EVER;
}

int qp_post_recv(struct qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* Flushes both queues. */
void qp_enter_error(struct qp *qp);
/* The same for each of the engine's QPs that is not in RESET. */
void qps_enter_error(struct engine *engine);

static inline bool qp_has_packets_in_flight(const struct qp *qp)
{
	return qp->requester.oldest != qp->requester.next;
}

static inline uint32_t qp_unsent_requests(const struct qp *qp)
{
	return qp->sq.ring.tail - qp->requester.cursor;
}

/* For a requester that has learnt what its peer has executed, and was kept from acting on it. */
static inline void qp_act_on_delayed_ack(struct qp *qp)
{
	if (qp->requester.oldest < qp->requester.peer_next)
		completer_retire(qp);
}

/* Whether it is in line for engine_transmit(). */
static inline bool qp_awaits_turn(const struct qp *qp)
{
	return list_linked(&qp->sending_link) || list_linked(&qp->replying_link) ||
	       list_linked(&qp->acknowledging_link);
}

/* The rest is for the engine's own files. */

static inline uint32_t qp_number(const struct qp *qp)
{
	return qp->entry.key;
}

static inline struct qp *engine_find_qp(const struct engine *engine, uint32_t qpn)
{
	struct table_entry *entry = table_find(&engine->qps, qpn);

	return entry ? container_of(entry, struct qp, entry) : NULL;
}

static inline bool qp_is_reliable(const struct qp *qp)
{
	return qp->service == ROCE_RC || qp->service == ROCE_XRC;
}

static inline bool qp_can_send(const struct qp *qp)
{
	return qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD;
}

#define qp_count_many(qp, name, amount) \
	((qp)->stats->counters.name += (amount), (qp)->engine->totals->name += (amount))
#define qp_count(qp, name) qp_count_many(qp, name, 1)

/* Never ahead of what has been executed, since the daemon's NAK acknowledges all before it. */
static inline void responder_publish(struct qp *qp)
{
	__atomic_store_n(&qp->stats->expected_psn, qp->responder.expected, __ATOMIC_RELEASE);
	qp->stats->msn = qp->responder.msn;
}

_Static_assert(XROCE_MAX_WR <= UINT16_MAX, "a queue's depth is published in 16 bits");

static inline void send_queue_publish(struct qp *qp)
{
	qp->stats->sq_used = ring_count(&qp->sq.ring);
}

static inline void recv_queue_publish(struct qp *qp)
{
	qp->stats->rq_used = ring_count(&qp->rq.ring);
}

static inline void qp_wake_sending(struct qp *qp)
{
	if (!list_linked(&qp->sending_link))
		list_append(&qp->engine->sending, &qp->sending_link);
}

static inline void qp_wake_replying(struct qp *qp)
{
	if (!list_linked(&qp->replying_link))
		list_append(&qp->engine->replying, &qp->replying_link);
}

void qp_set_state(struct qp *qp, enum ibv_qp_state state);
void qp_reset(struct qp *qp);
void qp_update_timer(struct qp *qp);
/* For a QP that is about to fail through no request of its own. */
__attribute__((format(printf, 2, 3))) void qp_explain(struct qp *qp, const char *format, ...);
/* The QP fails on its next turn, and not under the feet of whoever was completing a request. */
void qp_lost_completion(struct qp *qp);
/* Addresses it, sends it and counts it. Returns 0, EAGAIN or EFAULT. */
int qp_transmit(struct qp *qp, struct tx_packet *packet);

/* Where a GSO buffer can span messages, a turn is as much as fills one. */
static inline uint32_t qp_turn_bytes(const struct qp *qp)
{
	return qp->peer_gets_whole_gso ? (XROCE_MAX_GSO_FRAME - PATH_MAX_HEADER) /
						 (qp->mtu + PADDED_OVERHEAD) * qp->mtu
				       : TURN_BYTES;
}
