/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Hands packets, expired timers and turns on the link to the queue pairs that they are for. */
#include "transport/engine.h"

#include "base/user_memory.h"
#include "transport/datagram.h"
#include "transport/qp.h"

enum {
	PKEY_BASE = 0x7fff
};

#define CNP_INTERVAL (50 * MICROSECOND)
#define CNP_PAUSE (100 * MICROSECOND)

bool engine_store(void *to, const void *from, size_t size, struct qp *writer, bool is_last)
{
	(void)writer;
	return (is_last ? user_memory_publish : user_memory_copy)(to, from, size);
}

void engine_init(struct engine *engine, const struct engine_ops *ops, struct table *keys,
		 struct xroce_link_counters *link_counters, struct xroce_qp_counters *totals)
{
	*engine = (struct engine){ .ops = ops,
				   .keys = keys,
				   .link_counters = link_counters,
				   .totals = totals,
				   .store = engine_store };
	list_init(&engine->groups);
	list_init(&engine->sending);
	list_init(&engine->starved);
	list_init(&engine->replying);
	list_init(&engine->acknowledging);
	list_init(&engine->parked.sending);
	list_init(&engine->parked.replying);
	list_init(&engine->parked.acknowledging);
	reorder_pool_init(&engine->reorder_pool);
	engine->replies.item_size = sizeof(struct replies);
	timer_wheel_init(&engine->timers);
}

void engine_free(struct engine *engine)
{
	reorder_pool_free(&engine->reorder_pool);
	pool_free(&engine->replies);
	table_free(&engine->qps);
	table_free(&engine->xrc_srqs);
}

static void slow_down(struct qp *qp)
{
	congestion_decrease(&qp->requester.congestion, CONGESTION_MARK, qp->requester.oldest,
			    qp->requester.unused);
}

static void receive_cnp(struct qp *qp)
{
	qp_count(qp, rp_cnp_handled);
	slow_down(qp);
	/* No window of ours holds back unreliable packets or READ responses. */
	if (!qp_is_reliable(qp) || replies_pending(qp)) {
		qp->paused_until = qp->engine->now + CNP_PAUSE;
		qp_update_timer(qp);
	}
}

static void receive_mark(struct qp *qp, const struct rx_packet *packet)
{
	qp_count(qp, np_ecn_marked_roce_packets);
	if (packet->flags & IS_RESPONSE && packet->flags & IS_READ)
		slow_down(qp);
	if (qp->service == ROCE_UD || !packet->length ||
	    qp->engine->now < qp->responder.next_cnp_at)
		return;
	qp->responder.next_cnp_at = qp->engine->now + CNP_INTERVAL;
	qp->responder.cnp_due = true;
	qp_wake_replying(qp);
}

/* An address that this host has lost may be the peer's now, and local users can still send from it.
 */
static bool is_from_peer(const struct qp *qp, const struct rx_packet *packet)
{
	return !memcmp(packet->sgid, qp->attr.ah_attr.grh.dgid.raw, sizeof(packet->sgid)) &&
	       (qp->path.local || !packet->stamp.looped);
}

/* Answers to an earlier connection may come in any state, and say nothing. */
static void explain_state(struct qp *qp, const struct rx_packet *packet)
{
	if (packet->flags & IS_RESPONSE || packet->headers.opcode == ROCE_CNP)
		return;
	if (qp->state < IBV_QPS_RTR)
		explain_drop(qp, packet,
			     qp->state == IBV_QPS_INIT ? CAUSE_IN_INIT : CAUSE_IN_RESET);
	else if (qp->state == IBV_QPS_ERR)
		explain_drop(qp, packet, CAUSE_IN_ERROR);
}

static bool admit(struct qp *qp, const struct rx_packet *packet)
{
	bool response = packet->flags & IS_RESPONSE,
	     notification = packet->headers.opcode == ROCE_CNP;

	if (qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR || qp->lost_completion ||
	    (response && !qp_can_send(qp))) {
		qp_count(qp, drop_qp_state);
		explain_state(qp, packet);
	} else if (!notification &&
		   ((packet->headers.opcode & ROCE_SERVICE_MASK) != qp->service ||
		    qp->type == (response ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND))) {
		qp_count(qp, drop_wrong_service);
		explain_drop(qp, packet, CAUSE_WRONG_TYPE);
	} else if ((packet->headers.pkey & PKEY_BASE) != PKEY_BASE) {
		qp_count(qp, drop_bad_pkey);
		explain_drop(qp, packet, CAUSE_WRONG_PKEY);
	} else if (qp->service != ROCE_UD && !is_from_peer(qp, packet)) {
		qp_count(qp, drop_wrong_peer);
		explain_drop(qp, packet, CAUSE_WRONG_GID);
	} else {
		return true;
	}
	return false;
}

static void receive_request(struct qp *qp, const struct rx_packet *packet)
{
	if (unlikely(qp->state == IBV_QPS_RTR) && !qp->responder.established) {
		qp->responder.established = true;
		qp->engine->ops->qp_event(qp, IBV_EVENT_COMM_EST);
	}
	if (qp->service == ROCE_UC)
		responder_receive_unreliable(qp, packet);
	else
		responder_receive_reliable(qp, packet);
}

static void receive_on(struct qp *qp, const struct rx_packet *packet)
{
	qp_count(qp, rcvd_pkts);
	qp_count_many(qp, rcvd_bytes, packet->length);
	if (!admit(qp, packet))
		return;
	qp->padding_was_split |= packet->split_from_gso;
	qp->gets_whole_gso &= !packet->split_from_gso;
	/* Only an answer could tell the sender that the path has changed. */
	if (packet->length == qp->mtu && qp_is_reliable(qp)) {
		/* One lone packet may just be what did not fit the GSO buffer before it. */
		qp->gets_whole_gso =
			(packet->in_whole_gso || qp->last_was_in_gso) && !qp->padding_was_split;
		qp->last_was_in_gso = packet->in_whole_gso;
	}
	qp->peer_gets_whole_gso = packet->headers.gets_whole_gso && qp_is_reliable(qp);
	if (unlikely((packet->traffic_class & ECN_MASK) == ECN_CONGESTED) &&
	    packet->network != NETWORK_ROCE_V1)
		receive_mark(qp, packet);

	if (unlikely(packet->headers.opcode == ROCE_CNP))
		receive_cnp(qp);
	else if (packet->flags & IS_RESPONSE)
		completer_receive(qp, packet);
	else if (qp->service == ROCE_UD)
		datagram_receive(qp, packet);
	else
		receive_request(qp, packet);
}

void engine_receive(struct engine *engine, const struct rx_packet *packet)
{
	struct qp *qp = engine_find_qp(engine, packet->headers.dest_qp);

	if (likely(qp)) {
		receive_on(qp, packet);
		return;
	}

	const struct group *group = packet->headers.dest_qp == ROCE_MULTICAST_QPN
					    ? group_find(engine, packet->dgid)
					    : NULL;

	if (!group)
		engine->link_counters->drop_unknown_qp++;
	if (packet->headers.dest_qp != ROCE_MULTICAST_QPN)
		explain_no_qp(engine, packet);
	for (uint32_t i = 0; group && i < group->member_count; i++)
		receive_on(group->members[i], packet);
}

void engine_note_misaddressed(struct engine *engine, const struct rx_packet *packet)
{
	struct qp *qp = engine_find_qp(engine, packet->headers.dest_qp);

	if (qp)
		explain_drop(qp, packet, CAUSE_WRONG_HOST);
}

void engine_run_timers(struct engine *engine)
{
	for (struct timer *timer; (timer = timer_wheel_expire(&engine->timers, engine->now));) {
		struct qp *qp = container_of(timer, struct qp, timer);

		if (qp->paused_until && engine->now >= qp->paused_until) {
			qp->paused_until = 0;
			qp_wake_sending(qp);
			qp_wake_replying(qp);
		}
		if (qp->requester.paced_until && engine->now >= qp->requester.paced_until) {
			qp->requester.paced_until = 0;
			qp_wake_sending(qp);
		}
		recovery_timer_expired(qp);
		qp_update_timer(qp);
	}
}

/* Back of the line after a full turn, and the front if the link cut it short. */
static bool requeue(struct list *line, struct list *link, enum turn turn)
{
	if (turn != TURN_DONE) {
		list_remove(link);
		list_append(turn == TURN_MORE ? line : line->next, link);
	}
	return turn != TURN_NO_ROOM;
}

/* Or the first in line would take all the room that a slow destination ever makes. */
static bool took_peers_room(const struct engine *engine, enum turn turn, uint64_t sent_before)
{
	return turn == TURN_NO_ROOM && engine->only_peer_is_full &&
	       engine->totals->sent_pkts != sent_before;
}

/* Whatever answers the peer, and so is not held back by a window. */
static bool serve_replying(struct engine *engine, uint32_t *sent)
{
	struct qp *qp = list_first(&engine->replying, struct qp, replying_link);

	list_remove(&qp->replying_link);
	if (qp->lost_completion && qp->state != IBV_QPS_ERR) {
		explain_lost_completion(qp);
		engine->ops->qp_event(qp, IBV_EVENT_QP_FATAL);
		qp_enter_error(qp);
	}
	++*sent;

	uint64_t sent_before = engine->totals->sent_pkts;
	enum turn turn = recovery_transmit(qp) ? TURN_NO_ROOM : replies_take_turn(qp, sent);

	if (unlikely(took_peers_room(engine, turn, sent_before))) {
		engine->requests_go_first = true;
		turn = TURN_MORE;
	}
	return requeue(&engine->replying, &qp->replying_link, turn);
}

/* Turns that took each scrap of room would break up into ever shorter GSO buffers. */
static bool has_room_for_turn(const struct engine *engine)
{
	return engine_has_room(engine, MAX(engine->wanted, MIN(TURN_PACKETS, engine->window / 2)));
}

static bool starved_may_send(const struct engine *engine)
{
	return !list_empty(&engine->starved) && has_room_for_turn(engine);
}

static bool serve_sending(struct engine *engine, uint32_t *sent)
{
	bool has_waited = starved_may_send(engine);
	struct qp *qp = list_first(has_waited ? &engine->starved : &engine->sending, struct qp,
				   sending_link);

	list_remove(&qp->sending_link);
	if (qp_is_reliable(qp) && !has_room_for_turn(engine)) {
		list_append(&engine->starved, &qp->sending_link);
		return true;
	}

	if (qp_is_reliable(qp))
		engine->wanted = 0;

	uint64_t sent_before = engine->totals->sent_pkts;
	enum turn turn = requester_take_turn(qp, sent);

	if (unlikely(took_peers_room(engine, turn, sent_before)))
		turn = TURN_MORE;
	/* Being shorter than any request, an ACK can ride at the end of its GSO buffer. */
	if (qp->responder.ack_due)
		replies_send_ack(qp);
	if (turn == TURN_STARVED) {
		list_remove(&qp->sending_link);
		list_append(engine->starved.next, &qp->sending_link);
		return true;
	}
	return requeue(&engine->sending, &qp->sending_link, turn);
}

static bool has_senders(const struct engine *engine)
{
	return !list_empty(&engine->sending) || starved_may_send(engine);
}

bool engine_has_packets(const struct engine *engine)
{
	return !list_empty(&engine->replying) || has_senders(engine);
}

/* The line's first has just been refused. True if the others can go on without it. */
static bool park(const struct engine *engine, struct list *line, struct list *parked)
{
	struct list *first = line->next;

	if (engine->only_peer_is_full && first != line) {
		list_remove(first);
		list_append(parked, first);
	}
	return engine->only_peer_is_full;
}

bool engine_transmit(struct engine *engine)
{
	bool skips_replies = false;

	if (unlikely(engine_has_parked(engine))) {
		list_append_all(&engine->sending, &engine->parked.sending);
		list_append_all(&engine->replying, &engine->parked.replying);
		list_append_all(&engine->acknowledging, &engine->parked.acknowledging);
		skips_replies = engine->requests_go_first;
		engine->requests_go_first = false;
	}
	for (uint32_t sent = 0; sent < TURN_PACKETS && engine_has_packets(engine);
	     skips_replies = false) {
		if (!skips_replies && !list_empty(&engine->replying) &&
		    !serve_replying(engine, &sent) &&
		    !park(engine, &engine->replying, &engine->parked.replying))
			return false;
		if (has_senders(engine) && !serve_sending(engine, &sent) &&
		    !park(engine, &engine->sending, &engine->parked.sending))
			return false;
	}
	while (engine_has_acks(engine))
		if (replies_send_ack(
			    list_first(&engine->acknowledging, struct qp, acknowledging_link)) &&
		    !park(engine, &engine->acknowledging, &engine->parked.acknowledging))
			return false;
	return true;
}
