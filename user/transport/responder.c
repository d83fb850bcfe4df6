/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/qp.h"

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

void responder_fail(struct qp *qp, uint8_t opcode, uint32_t psn, struct result result)
{
	qp_explain(qp, "request %s (PSN %#x) failed: %s", opcode_table[opcode].name,
		   psn & ROCE_PSN_MASK, result.reason);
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

static bool run_expected(struct qp *qp, const struct rx_packet *packet)
{
	struct responder *responder = &qp->responder;
	struct result result = execute_request(qp, packet);

	if (result.outcome == NO_RECEIVE) {
		qp_count(qp, send_rnr_err);
		stash_clear(&qp->engine->stash_pool, &responder->requests);
		refuse_with(qp, SYNDROME_RNR | qp->attr.min_rnr_timer);
		return false;
	}
	if (result.outcome) {
		responder_fail(qp, packet->headers.opcode, packet->headers.psn, result);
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
	struct stash_pool *pool = &qp->engine->stash_pool;
	const struct rx_packet *kept;

	while ((kept = stash_peek(pool, &responder->requests, responder->expected))) {
		if (psn_distance(responder->expected, kept->headers.psn)) {
			refuse_with(qp, NAK_SEQUENCE);
			return;
		}
		stash_drop_first(pool, &responder->requests);
		if (!run_expected(qp, kept))
			return;
	}
}

static void receive_early(struct qp *qp, const struct rx_packet *packet)
{
	struct responder *responder = &qp->responder;

	qp_count(qp, out_of_seq_request);
	/* After an RNR NAK the requester sends everything again. */
	if ((responder->syndrome & SYNDROME_KIND) == SYNDROME_RNR)
		return;
	stash_keep(&qp->engine->stash_pool, &responder->requests, responder->expected, packet);
	/* One NAK per gap: each further one would restart the requester. */
	if (responder->syndrome == SYNDROME_ACK)
		refuse_with(qp, NAK_SEQUENCE);
}

static void receive_duplicate(struct qp *qp, const struct rx_packet *packet)
{
	struct responder *responder = &qp->responder;

	qp_count(qp, duplicate_request);
	/* An RNR NAK is not repeated: it would stop a requester on its way back to that packet. */
	if ((responder->syndrome & SYNDROME_KIND) == SYNDROME_RNR && !responder->ack_due)
		responder->syndrome = SYNDROME_ACK;
	if (!(packet->flags & (IS_SEND | IS_WRITE)))
		execute_again(qp, packet);
	/* The last answer may be lost, so it is repeated, even a sequence NAK. */
	else if (packet->headers.ack_request || packet->flags & ENDS_MESSAGE)
		acknowledge(qp);
}

void responder_receive_reliable(struct qp *qp, const struct rx_packet *packet)
{
	int32_t ahead = psn_distance(qp->responder.expected, packet->headers.psn);

	if (unlikely(ahead < 0))
		receive_duplicate(qp, packet);
	else if (unlikely(ahead > 0))
		receive_early(qp, packet);
	else if (run_expected(qp, packet) && unlikely(!list_empty(&qp->responder.requests.packets)))
		run_kept(qp);
}

/* UC drops a message that has a gap or a fault, and its receive request serves the next. */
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

	if (result.receive_status) {
		responder_fail(qp, packet->headers.opcode, packet->headers.psn, result);
	} else if (result.outcome) {
		responder->kind = 0;
		qp_count_many(qp, out_of_buffer, result.outcome == NO_RECEIVE);
		count_refusal(qp, result.outcome);
	}
}
