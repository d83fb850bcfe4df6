/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/qp.h"

enum {
	/* In packets, and beyond any window. */
	FARTHEST_STRAY = 1 << 18
};

static void acknowledge(struct qp *qp)
{
	qp->responder.ack_due = true;
	if (qp->responder.syndrome != SYNDROME_ACK)
		qp_wake_replying(qp);
	else if (!list_linked(&qp->acknowledging_link))
		list_append(&qp->engine->acknowledging, &qp->acknowledging_link);
}

static void refuse_with(struct qp *qp, uint8_t syndrome)
{
	qp->responder.syndrome = syndrome;
	acknowledge(qp);
}

/* Class B. One NAK per gap: each further one would restart the requester, and cost it a retry. */
static void report_gap(struct qp *qp, uint64_t missed_before)
{
	struct responder *responder = &qp->responder;

	if (responder->reported_gap == responder->expected)
		return;
	responder->reported_gap = responder->expected;
	responder->nak_missed_before = missed_before;
	refuse_with(qp, NAK_SEQUENCE);
}

static void count_refusal(struct qp *qp, enum outcome outcome)
{
	if (outcome == ACCESS_DENIED)
		qp_count(qp, resp_remote_access_errors);
	else if (outcome == INVALID_REQUEST)
		qp_count(qp, resp_invalid_requests);
}

static enum ibv_event_type event_for(enum outcome outcome)
{
	if (outcome == OPERATION_FAILED)
		return IBV_EVENT_QP_FATAL;
	return outcome == ACCESS_DENIED ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR;
}

void responder_fail(struct qp *qp, uint32_t psn, struct result result)
{
	count_refusal(qp, result.outcome);
	if (qp_is_reliable(qp)) {
		qp->responder.failed_psn = psn;
		refuse_with(qp, result.outcome);
	}
	if (result.receive_status)
		receive_fail(qp, result.receive_status);
	else if (qp->state != IBV_QPS_ERR)
		qp->engine->ops->qp_event(qp, event_for(result.outcome));
	qp_enter_error(qp);
}

/* Class C. The request's receive reports it, and an event only if it has none (C9-222.1). */
static void fail_expected(struct qp *qp, const struct rx_packet *packet, struct result result)
{
	if (result.outcome == ACCESS_DENIED && packet->flags & HAS_IMMEDIATE && receive_take(qp))
		result.receive_status = IBV_WC_LOC_ACCESS_ERR;
	if (result.outcome == INVALID_REQUEST && qp->responder.has_receive &&
	    !result.receive_status)
		result.receive_status = IBV_WC_REM_INV_REQ_ERR;
	explain_failure(qp, packet, result.cause);
	responder_fail(qp, packet->headers.psn, result);
}

static bool run_expected(struct qp *qp, const struct rx_packet *packet)
{
	struct responder *responder = &qp->responder;
	struct result result = execute_request(qp, packet);

	if (result.outcome == NO_RECEIVE) {
		qp_count(qp, send_rnr_err);
		explain_drop(qp, packet, result.cause);
		reorder_buffer_clear(&responder->requests);
		responder->nak_missed_before = 0;
		refuse_with(qp, SYNDROME_RNR | qp->attr.min_rnr_timer);
		return false;
	}
	if (result.outcome) {
		fail_expected(qp, packet, result);
		return false;
	}
	responder->syndrome = SYNDROME_ACK;
	/* A response acknowledges all before it. */
	if (!(packet->flags & (IS_SEND | IS_WRITE))) {
		responder->ack_due = false;
		return true;
	}
	responder->ack_psn = packet->headers.psn;
	if (packet->headers.ack_request || responder->ack_due)
		acknowledge(qp);
	return true;
}

static void run_kept(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	/* A go-back-N peer is still sending what was kept, from here on. */
	uint64_t resent_from = responder->expected;
	const struct rx_packet *kept;

	while ((kept = reorder_buffer_peek(&responder->requests, responder->expected))) {
		if (psn_distance(responder->expected, kept->headers.psn)) {
			report_gap(qp, resent_from);
			return;
		}
		reorder_buffer_drop_first(&responder->requests);
		if (!run_expected(qp, kept))
			return;
	}
}

/* Once a request has come in its turn, others that come near theirs show only loss or delay. */
static bool may_have_wrong_psn(const struct responder *responder, uint32_t distance)
{
	return !(responder->msn || responder->kind) || distance > FARTHEST_STRAY;
}

static void receive_early(struct qp *qp, const struct rx_packet *packet, uint32_t ahead)
{
	struct responder *responder = &qp->responder;

	qp_count(qp, out_of_seq_request);
	/* After an RNR NAK the requester sends everything again. */
	if ((responder->syndrome & SYNDROME_KIND) == SYNDROME_RNR)
		return;
	if (may_have_wrong_psn(responder, ahead))
		explain_drop(qp, packet, CAUSE_PSN_AHEAD);
	reorder_buffer_keep(&qp->engine->reorder_pool, &responder->requests, responder->expected,
			    packet, qp->engine->now);
	report_gap(qp, responder->expected);
}

static void receive_duplicate(struct qp *qp, const struct rx_packet *packet, uint32_t behind)
{
	struct responder *responder = &qp->responder;

	qp_count(qp, duplicate_request);
	if (may_have_wrong_psn(responder, behind))
		explain_drop(qp, packet, CAUSE_PSN_BEHIND);
	if (!(packet->flags & (IS_SEND | IS_WRITE))) {
		execute_again(qp, packet);
		return;
	}
	if (!packet->headers.ack_request && !(packet->flags & ENDS_MESSAGE))
		return;
	/* C9-105: an ACK. A NAK would stop a requester that is on its way back to that packet. */
	if (!responder->ack_due)
		responder->syndrome = SYNDROME_ACK;
	/* One that starts over has missed the NAK, and gets it once more. */
	if (responder->reported_gap == responder->expected &&
	    responder->expected - behind < responder->nak_missed_before) {
		responder->nak_missed_before = 0;
		responder->syndrome = NAK_SEQUENCE;
	}
	acknowledge(qp);
}

void responder_receive_reliable(struct qp *qp, const struct rx_packet *packet)
{
	int32_t ahead = psn_distance(qp->responder.expected, packet->headers.psn);

	if (unlikely(ahead < 0))
		receive_duplicate(qp, packet, -ahead);
	else if (unlikely(ahead > 0))
		receive_early(qp, packet, ahead);
	else if (run_expected(qp, packet) && unlikely(!list_empty(&qp->responder.requests.packets)))
		run_kept(qp);
}

/* UC drops a message that has a gap or a fault, and its receive serves the next (class D). */
void responder_receive_unreliable(struct qp *qp, const struct rx_packet *packet)
{
	struct responder *responder = &qp->responder;
	bool in_order = !psn_distance(responder->expected, packet->headers.psn);

	if (!in_order || packet->flags & STARTS_MESSAGE)
		responder->kind = 0;
	if (!responder->kind && !(packet->flags & STARTS_MESSAGE)) {
		qp_count(qp, out_of_seq_request);
		return;
	}
	responder->expected = packet->headers.psn;

	struct result result = execute_request(qp, packet);

	if (result.receive_status == IBV_WC_LOC_LEN_ERR) {
		/* Class E: it costs the receive, and not the QP. */
		responder->kind = 0;
		explain_drop(qp, packet, result.cause);
		receive_fail(qp, IBV_WC_LOC_LEN_ERR);
	} else if (result.receive_status) {
		explain_failure(qp, packet, result.cause);
		responder_fail(qp, packet->headers.psn, result);
	} else if (result.outcome) {
		responder->kind = 0;
		explain_drop(qp, packet, result.cause);
		qp_count_many(qp, out_of_buffer, result.outcome == NO_RECEIVE);
		count_refusal(qp, result.outcome);
	}
}
