/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/qp.h"

static enum roce_service service_of(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return ROCE_RC;
	case IBV_QPT_UC:
		return ROCE_UC;
	case IBV_QPT_UD:
		return ROCE_UD;
	default:
		return ROCE_XRC;
	}
}

static void free_queues(struct qp *qp)
{
	free(qp->responder.receive);
	recv_queue_free(&qp->rq);
	free(qp->sq.ring.entries);
}

static int make_queues(struct qp *qp, const struct qp_config *config)
{
	const struct ibv_qp_cap none = { 0 };
	bool xrc_target = qp->type == IBV_QPT_XRC_RECV;
	const struct ibv_qp_cap *receive =
		qp->srq || qp->service == ROCE_XRC ? &none : &config->cap;
	uint32_t sges = qp->srq ? qp->srq->queue.max_sge : receive->max_recv_sge;

	/* Before the queues, so that it shares no cache line with the next thread's objects. */
	qp->responder.receive =
		malloc(recv_wqe_size(xrc_target ? XROCE_MAX_SGE : MIN(sges, XROCE_MAX_SGE)));

	int error = send_queue_init(&qp->sq, qp->engine, xrc_target ? &none : &config->cap);

	if (!error)
		error = recv_queue_init(&qp->rq, qp->engine, qp->domain, receive->max_recv_wr,
					receive->max_recv_sge);
	if (error)
		return error;
	qp->sq.signal_all = config->signal_all;
	if (!qp->responder.receive || table_insert(&qp->engine->qps, &qp->entry, config->qpn))
		return engine_refuse(qp->engine, ENOMEM, "no memory for the QP");
	return 0;
}

int qps_reserve(struct engine *engine, uint32_t more)
{
	if (table_reserve(&engine->qps, engine->qps.count + more))
		return engine_refuse(engine, ENOMEM, "no memory for the QP");
	if (reorder_pool_reserve(&engine->reorder_pool))
		return engine_refuse(engine, ENOMEM, "no memory for packets that come early");
	if (pool_reserve(&engine->replies, engine->qps.count + more))
		return engine_refuse(engine, ENOMEM, "no memory for the QP's responses");
	return 0;
}

int qp_init(struct qp *qp, struct engine *engine, const struct qp_config *config)
{
	*qp = (struct qp){
		.engine = engine,
		.type = config->type,
		.service = service_of(config->type),
		.domain = config->domain,
		.send_cq = config->send_cq,
		.recv_cq = config->recv_cq,
		.srq = config->srq,
		.stats = config->stats,
	};
	list_init(&qp->sending_link);
	list_init(&qp->replying_link);
	list_init(&qp->acknowledging_link);
	list_init(&qp->timer.link);
	list_init(&qp->requester.responses.packets);
	list_init(&qp->responder.requests.packets);

	int error = qp_is_reliable(qp) ? qps_reserve(engine, 1) : 0;

	if (!error)
		error = make_queues(qp, config);
	if (error) {
		free_queues(qp);
		return error;
	}
	*qp->stats = (struct xroce_qp_stats){ .qpn = config->qpn,
					      .type = config->type,
					      .sq_size = qp->sq.max_wr,
					      .rq_size = qp->rq.max_wr,
					      .has_srq = qp->srq || qp->type == IBV_QPT_XRC_RECV };
	qp_reset(qp);
	return 0;
}

void qp_free(struct qp *qp)
{
	qp_reset(qp);
	table_remove(&qp->engine->qps, &qp->entry);
	free_queues(qp);
	qp->stats->qpn = 0;
}

void qp_set_state(struct qp *qp, enum ibv_qp_state state)
{
	qp->state = state;
	qp->stats->state = state;
}

void qp_reset(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	/* The peer's last request was executed, and it would otherwise never hear so. */
	replies_send_ack(qp);

	cq_purge(qp->send_cq, &qp->send_completions);
	cq_purge(qp->recv_cq, &qp->recv_completions);
	qp_set_state(qp, IBV_QPS_RESET);
	qp->attr = (struct ibv_qp_attr){ 0 };
	qp->paused_until = 0;
	qp->lost_completion = qp->gets_whole_gso = qp->peer_gets_whole_gso = false;
	qp->padding_was_split = qp->last_was_in_gso = false;
	qp->rq.ring.head = qp->rq.ring.tail;
	qp->sq.ring.head = qp->sq.ring.tail;
	qp->stats->sq_used = qp->stats->rq_used = 0;
	qp->explained = qp->stats->last_error = 0;
	requester_start(qp, 0);

	list_remove(&qp->replying_link);
	list_remove(&qp->acknowledging_link);
	reorder_buffer_clear(&responder->requests);
	replies_forget(qp);
	*responder = (struct responder){ .receive = responder->receive, .syndrome = SYNDROME_ACK };
	list_init(&responder->requests.packets);
}

void qp_enter_error(struct qp *qp)
{
	if (qp->state == IBV_QPS_ERR)
		return;
	qp_set_state(qp, IBV_QPS_ERR);
	qp->attr.sq_draining = false;
	send_queue_flush(qp);
	receive_flush(qp);
	reorder_buffer_clear(&qp->responder.requests);
	/* A gap or a missing receive no longer matters, but what was executed is still
	 * acknowledged. */
	if (qp->responder.syndrome <= NAK_SEQUENCE)
		qp->responder.syndrome = SYNDROME_ACK;
	if (qp->srq)
		qp->engine->ops->qp_event(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void qps_enter_error(struct engine *engine)
{
	table_for_each(entry, &engine->qps) {
		struct qp *qp = container_of(entry, struct qp, entry);

		if (qp->state != IBV_QPS_RESET)
			qp_enter_error(qp);
	}
}

void qp_lost_completion(struct qp *qp)
{
	qp->lost_completion = true;
	qp_wake_replying(qp);
}

void qp_update_timer(struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	uint64_t deadline = recovery_deadline(&requester->recovery);

	deadline = MIN(deadline, requester->paced_until ?: NEVER);
	timer_set(&qp->engine->timers, &qp->timer, qp->engine->now,
		  MIN(deadline, qp->paused_until ?: NEVER));
}

int qp_post_recv(struct qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (qp->state == IBV_QPS_RESET || qp->srq || qp->service == ROCE_XRC) {
		*bad_wr = wr;
		return engine_refuse(qp->engine, EINVAL,
				     "the QP is in RESET, or has no receive queue of its own");
	}

	int error = recv_queue_post(&qp->rq, wr, bad_wr);

	recv_queue_publish(qp);
	if (qp->state == IBV_QPS_ERR)
		receive_flush(qp);
	return error;
}

/* A message's short end follows a full packet, so padding is about half of a GSO buffer at most. */
static bool is_worth_a_slot(const struct qp *qp, const struct tx_packet *packet)
{
	return packet->length == qp->mtu ||
	       (packet->length && !(opcode_table[packet->headers.opcode].flags & STARTS_MESSAGE));
}

int qp_transmit(struct qp *qp, struct tx_packet *packet)
{
	packet->headers.pkey = ROCE_DEFAULT_PKEY;
	packet->local_qp = qp_number(qp);
	packet->lends_payload = true;
	if (qp->service != ROCE_UD) {
		packet->headers.dest_qp = qp->attr.dest_qp_num;
		packet->headers.gets_whole_gso = qp->gets_whole_gso;
		packet->path = &qp->path;
		if (qp->peer_gets_whole_gso && is_worth_a_slot(qp, packet))
			packet->slot_size = qp->mtu + PADDED_OVERHEAD;
	}

	int error = qp->engine->ops->transmit(qp->engine, packet);

	if (unlikely(error)) {
		qp->engine->only_peer_is_full = error == ENOSPC;
		return error == ENOSPC ? EAGAIN : error;
	}
	qp_count(qp, sent_pkts);
	qp_count_many(qp, sent_bytes, packet->length);
	return 0;
}
