/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/qp.h"
#include "transport/stand_in.h"

static struct send_wqe *oldest_request(const struct qp *qp)
{
	return ring_at(&qp->sq.ring, qp->sq.ring.head);
}

static void fail_oldest(struct qp *qp)
{
	const struct send_wqe *wqe = oldest_request(qp);

	explain_send(qp, wqe);
	send_queue_complete_oldest(qp, wqe->status);
	if (qp_is_reliable(qp)) {
		qp_enter_error(qp);
	} else {
		qp_set_state(qp, IBV_QPS_SQE);
		send_queue_flush(qp);
	}
}

static void move_oldest(struct qp *qp, int64_t psn)
{
	struct requester *requester = &qp->requester;
	int64_t packets = psn - requester->oldest;

	requester->oldest = psn;
	requester->peer_next = MAX(requester->peer_next, psn);
	/* After going back, answers to the first sending may overtake the second. */
	if (requester->next <= psn) {
		requester->next = psn;
		requester->open_reads = 0;
	}
	if ((int32_t)(requester->cursor - qp->sq.ring.head) < 0)
		requester->cursor = qp->sq.ring.head;
	if (!packets || !qp_is_reliable(qp))
		return;

	requester_discharge(qp, requester->next - psn);
	recovery_progressed(qp);
	congestion_acknowledged(&requester->congestion, packets);
	qp->stats->window = congestion_window(&requester->congestion);
}

/* done: the first PSN that is not done, as far as the caller knows. */
static void retire_from(struct qp *qp, int64_t done)
{
	struct requester *requester = &qp->requester;

	while (qp->sq.ring.head != requester->started) {
		const struct send_wqe *wqe = oldest_request(qp);

		if (wqe->status) {
			requester->oldest = done;
			fail_oldest(qp);
			return;
		}
		if (!operations[wqe->opcode].answered)
			done = MAX(done, MIN(wqe_end(wqe), requester->peer_next));
		if (done < wqe_end(wqe))
			break;
		send_queue_complete_oldest(qp, IBV_WC_SUCCESS);
	}
	move_oldest(qp, done);

	if (unlikely(qp->attr.sq_draining) && qp->sq.ring.head == requester->started) {
		qp->attr.sq_draining = false;
		if (qp->attr.en_sqd_async_notify)
			qp->engine->ops->qp_event(qp, IBV_EVENT_SQ_DRAINED);
	}
}

void completer_retire(struct qp *qp)
{
	retire_from(qp, qp->requester.oldest);
}

static void peer_executed_before(struct qp *qp, int64_t psn)
{
	if (psn > qp->requester.peer_next) {
		qp->requester.peer_next = psn;
		completer_retire(qp);
	}
}

/*
 * Each part of a READ is a message of its own. Where a repeated request starts or ends within a
 * part, the response may be to either request, and responders differ on how they start again.
 */
static bool fits_its_place(const struct requester *requester, const struct send_wqe *wqe,
			   uint32_t flags)
{
	int64_t psn = requester->oldest;
	bool starts = flags & STARTS_MESSAGE, ends = flags & ENDS_MESSAGE;

	return (starts_read_part(wqe, psn) ? starts
					   : !starts || psn == requester->recovery.reread_start) &&
	       (psn + 1 == read_part_end(wqe, psn) ? ends
						   : !ends || psn < requester->recovery.reread_end);
}

static void take_response(struct qp *qp, const struct rx_packet *packet)
{
	struct requester *requester = &qp->requester;
	struct send_wqe *wqe = oldest_request(qp);
	const struct operation *operation = &operations[wqe->opcode];
	struct sge_list list = { qp->domain, wqe->sges, wqe->sge_count };
	bool atomic = operation->fetches && wqe->opcode != IBV_WR_RDMA_READ;
	uint32_t offset = (requester->oldest - wqe->first_psn) * qp->mtu;
	uint32_t length = operation->fetches ? MIN(qp->mtu, wqe->length - offset) : 0;
	const void *bytes = atomic ? (const void *)&packet->headers.original : packet->payload;
	int64_t done = requester->oldest;

	if (!operation->answered || atomic != !!(packet->flags & IS_ATOMIC))
		wqe_fail(wqe, IBV_WC_BAD_RESP_ERR, CAUSE_RESPONSE_KIND);
	else if (packet->headers.syndrome & SYNDROME_KIND)
		wqe_fail(wqe, IBV_WC_BAD_RESP_ERR, CAUSE_RESPONSE_SYNDROME);
	else if (!atomic && packet->length != length)
		wqe_fail(wqe, IBV_WC_BAD_RESP_ERR, CAUSE_RESPONSE_LENGTH);
	else if (!fits_its_place(requester, wqe, packet->flags))
		wqe_fail(wqe, IBV_WC_BAD_RESP_ERR, CAUSE_RESPONSE_ORDER);
	else if (!memory_scatter(qp->engine, &list, offset, bytes, length))
		requester_fail_memory(qp, wqe);
	else if (++done == read_part_end(wqe, requester->oldest) && done <= requester->next)
		requester->open_reads--;
	retire_from(qp, done);
}

static void receive_response(struct qp *qp, const struct rx_packet *packet, int64_t psn)
{
	struct requester *requester = &qp->requester;

	if (psn > requester->oldest) {
		reorder_buffer_keep(&qp->engine->reorder_pool, &requester->responses,
				    requester->oldest, packet, qp->engine->now);
		return;
	}
	take_response(qp, packet);
	while ((packet = reorder_buffer_peek(&requester->responses, requester->oldest)) &&
	       !psn_distance(requester->oldest, packet->headers.psn)) {
		reorder_buffer_drop_first(&requester->responses);
		take_response(qp, packet);
	}
}

static void receive_nak(struct qp *qp, uint8_t syndrome, int64_t psn)
{
	struct send_wqe *wqe = oldest_request(qp);

	if (syndrome == NAK_SEQUENCE) {
		qp_count(qp, rcvd_seq_err);
		recovery_gap_named(qp, psn);
		return;
	}
	/* An earlier READ still lacks responses, and the error is not its own. */
	if (psn >= wqe_end(wqe))
		return;

	if ((syndrome & SYNDROME_KIND) == SYNDROME_RNR)
		recovery_wait_for_receiver(qp, syndrome & SYNDROME_VALUE);
	else if (syndrome == NAK_INVALID_REQUEST)
		wqe_fail(wqe, IBV_WC_REM_INV_REQ_ERR, CAUSE_PEER_FOUND_INVALID);
	else if (syndrome == NAK_REMOTE_ACCESS)
		wqe_fail(wqe, IBV_WC_REM_ACCESS_ERR, CAUSE_PEER_REFUSED_RKEY);
	else if (syndrome == NAK_REMOTE_OPERATION)
		wqe_fail(wqe, IBV_WC_REM_OP_ERR, CAUSE_PEER_FAILED);
	else
		wqe_fail(wqe, IBV_WC_BAD_RESP_ERR, CAUSE_UNKNOWN_SYNDROME);
	completer_retire(qp);
}

/*
 * It acknowledges nothing. A stand-in speaks unasked, and so may speak for a connection that this
 * QP has left.
 */
static bool receive_stand_in(struct qp *qp, const struct rx_packet *packet)
{
	const struct requester *requester = &qp->requester;
	uint32_t expected;

	if (!stand_in_recognize(packet, &expected))
		return false;

	int32_t ahead = psn_distance(requester->oldest, expected);

	if (ahead >= 0 && ahead <= requester->unused - requester->oldest)
		recovery_peer_is_stopped(qp);
	/* An empty READ's true response looks the same, but for its PSN. */
	return !(packet->flags & IS_READ) ||
	       psn_distance(requester->oldest, packet->headers.psn) < 0;
}

/* Until its first request is done, the peer can expect no other PSN than this QP began with. */
static void note_stray_ack(struct qp *qp, const struct rx_packet *packet, int64_t expected)
{
	int64_t oldest = qp->requester.oldest;

	if (expected != oldest && qp_has_packets_in_flight(qp) &&
	    !psn_distance(qp->attr.sq_psn, oldest))
		explain_drop(qp, packet,
			     expected > oldest ? CAUSE_PEER_EXPECTS_LATER
					       : CAUSE_PEER_EXPECTS_EARLIER);
}

void completer_receive(struct qp *qp, const struct rx_packet *packet)
{
	struct requester *requester = &qp->requester;
	int64_t psn = requester->oldest + psn_distance(requester->oldest, packet->headers.psn);
	bool has_data = packet->flags & (IS_READ | IS_ATOMIC);
	bool positive = !(packet->headers.syndrome & SYNDROME_KIND);

	if (unlikely(packet->headers.ack_request) && receive_stand_in(qp, packet))
		return;
	if (psn < requester->oldest || psn >= requester->unused) {
		qp_count(qp, duplicate_response);
		if (!has_data)
			note_stray_ack(qp, packet, psn + positive);
		return;
	}
	/* Any answer acknowledges all before it. Only a plain ACK also acknowledges its own PSN. */
	peer_executed_before(qp, psn + (positive && !has_data));
	if (!qp_can_send(qp))
		return;
	if (has_data)
		receive_response(qp, packet, psn);
	else if (!positive)
		receive_nak(qp, packet->headers.syndrome & (SYNDROME_KIND | SYNDROME_VALUE), psn);

	/* A repair must not wait behind the QPs that wait for the engine's window. */
	if (qp_can_send(qp) && recovery_has_work(qp))
		qp_wake_replying(qp);
	if (requester->cursor != qp->sq.ring.tail)
		qp_wake_sending(qp);
}
