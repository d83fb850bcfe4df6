/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/qp.h"

static struct reply *reply_at(struct replies *replies, uint32_t index)
{
	return &replies->queue[index % ARRAY_SIZE(replies->queue)];
}

bool replies_pending(const struct qp *qp)
{
	return qp->responder.replies && qp->responder.replies->head != qp->responder.replies->tail;
}

void replies_forget(struct qp *qp)
{
	if (qp->responder.replies)
		pool_give(&qp->engine->replies, qp->responder.replies);
	qp->responder.replies = NULL;
}

bool replies_admit(struct qp *qp, struct reply *reply)
{
	struct replies *replies = qp->responder.replies;
	const struct remote_access *source = &reply->source;

	if (!replies) {
		replies = qp->responder.replies = pool_take(&qp->engine->replies);
		memset(replies, 0, offsetof(struct replies, queue));
	}
	/* The program that posted one long READ does not know that it is asked for in parts. */
	if (replies->next_part && source->address == replies->next_part)
		reply->counted = false;
	replies->next_part = source->length == READ_PART_PACKETS * qp->mtu
				     ? source->address + source->length
				     : 0;
	return qp->attr.max_dest_rd_atomic &&
	       replies->counted + reply->counted <= qp->attr.max_dest_rd_atomic &&
	       replies->tail - replies->head < ARRAY_SIZE(replies->queue);
}

void replies_add(struct qp *qp, const struct reply *reply)
{
	struct replies *replies = qp->responder.replies;

	/* Starting over when empty leaves most of the queue's memory untouched. */
	if (replies->head == replies->tail)
		replies->head = replies->tail = 0;
	*reply_at(replies, replies->tail++) = *reply;
	replies->counted += reply->counted;
	qp_wake_replying(qp);
}

static uint32_t reply_end(const struct qp *qp, const struct reply *reply)
{
	return reply->psn + packets_for(reply->source.length, qp->mtu);
}

void replies_repeat(struct qp *qp, const struct reply *reply)
{
	struct replies *replies = qp->responder.replies;

	/* A requester that goes back into a READ would drop the rest of its first answer. */
	for (uint32_t i = replies->head; i != replies->tail; i++) {
		struct reply *pending = reply_at(replies, i);

		if (psn_distance(reply_end(qp, pending), reply_end(qp, reply)))
			continue;
		if (!pending->atomic && psn_distance(pending->psn, reply->psn) < 0) {
			pending->psn = reply->psn;
			pending->source = reply->source;
			pending->begun = false;
		}
		return;
	}
	/* Half of the queue is kept for new requests. This one goes before them. */
	if (replies->tail - replies->head >= XROCE_MAX_RD_ATOMIC)
		return;

	uint32_t place = --replies->head;

	for (; place + 1 != replies->tail &&
	       psn_distance(reply_at(replies, place + 1)->psn, reply->psn) > 0;
	     place++)
		*reply_at(replies, place) = *reply_at(replies, place + 1);
	*reply_at(replies, place) = *reply;
	reply_at(replies, place)->repeated = true;
	qp_wake_replying(qp);
}

static uint8_t response_operation(const struct reply *reply, bool last)
{
	if (reply->atomic)
		return ROCE_ATOMIC_ACK;
	if (reply->begun)
		return last ? ROCE_READ_RESPONSE_LAST : ROCE_READ_RESPONSE_MIDDLE;
	return last ? ROCE_READ_RESPONSE_ONLY : ROCE_READ_RESPONSE_FIRST;
}

static void abandon(struct qp *qp, const struct reply *reply, enum cause cause)
{
	struct replies *replies = qp->responder.replies;

	if (reply->repeated) {
		replies->head++;
		return;
	}
	replies->head = replies->tail;
	replies->counted = 0;
	explain_reply(qp, reply, cause);
	responder_fail(qp, reply->psn, (struct result){ ACCESS_DENIED, .cause = cause });
}

/* Returns 0 or EAGAIN. */
static int send_response(struct qp *qp, uint32_t *bytes)
{
	struct replies *replies = qp->responder.replies;
	struct reply *reply = reply_at(replies, replies->head);
	bool last = reply->source.length <= qp->mtu;
	struct iovec payload = { .iov_len = MIN(reply->source.length, qp->mtu) };
	struct tx_packet packet = {
		.headers = {
			.opcode = qp->service | response_operation(reply, last),
			.psn = reply->psn,
			.syndrome = SYNDROME_ACK,
			.msn = reply->msn,
			.original = reply->original,
		},
		.payload = &payload,
		.payload_count = payload.iov_len > 0,
		.length = payload.iov_len,
	};
	enum cause refusal = memory_map_remote(qp->engine, &reply->source, &payload.iov_base);
	int error = refusal ? EFAULT : qp_transmit(qp, &packet);

	if (error == EAGAIN)
		return error;
	if (error) {
		abandon(qp, reply, refusal ?: CAUSE_RKEY_MEMORY_GONE);
		return 0;
	}
	/* In a padded GSO buffer a short last packet takes a whole slot. */
	*bytes += reply->begun ? qp->mtu : packet.length;
	reply->begun = true;
	reply->psn++;
	reply->source.address += packet.length;
	reply->source.length -= packet.length;
	if (last) {
		replies->counted -= reply->counted;
		replies->head++;
	}
	return 0;
}

static uint32_t acknowledged_psn(const struct responder *responder)
{
	if (responder->syndrome == SYNDROME_ACK)
		return responder->ack_psn;
	return responder->syndrome > NAK_SEQUENCE ? responder->failed_psn : responder->expected;
}

bool replies_make_ack(const struct qp *qp, struct tx_packet *packet)
{
	const struct responder *responder = &qp->responder;

	if (!responder->ack_due || replies_pending(qp))
		return false;
	*packet = (struct tx_packet){
		.headers.opcode = qp->service | ROCE_ACK,
		.headers.psn = acknowledged_psn(responder),
		.headers.syndrome = responder->syndrome,
		.headers.msn = responder->msn,
	};
	return true;
}

int replies_send_ack(struct qp *qp)
{
	struct tx_packet packet;

	if (replies_make_ack(qp, &packet)) {
		if (qp_transmit(qp, &packet))
			return EAGAIN;
		qp->responder.ack_due = false;
	}
	list_remove(&qp->acknowledging_link);
	return 0;
}

static int send_cnp(struct qp *qp)
{
	struct tx_packet packet = { .headers.opcode = ROCE_CNP };

	if (qp_transmit(qp, &packet))
		return EAGAIN;
	qp->responder.cnp_due = false;
	qp_count(qp, np_cnp_sent);
	return 0;
}

enum turn replies_take_turn(struct qp *qp, uint32_t *sent)
{
	uint32_t packets = 0, bytes = 0, turn_bytes = qp_turn_bytes(qp);

	if (qp->responder.cnp_due && send_cnp(qp))
		return TURN_NO_ROOM;
	for (; replies_pending(qp) && !qp->paused_until; packets++) {
		if (packets == TURN_PACKETS || bytes >= turn_bytes) {
			*sent += TURN_PACKETS;
			return TURN_MORE;
		}
		if (send_response(qp, &bytes))
			return TURN_NO_ROOM;
	}
	*sent += MAX(packets, bytes / (TURN_BYTES / TURN_PACKETS));
	return replies_send_ack(qp) ? TURN_NO_ROOM : TURN_DONE;
}
