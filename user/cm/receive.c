/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each message does in each state. */
#include <string.h>

#include "cm/arrival.h"
#include "cm/request.h"
#include "cm/send.h"

/* The connection that both of the message's IDs name. */
static struct cm_connection *addressee(const struct arrival *in)
{
	struct cm_connection *found = cm_find_by_local_id(in->cm, in->from, in->message.remote_id);

	return found && found->has_remote_id && found->identity.remote_id == in->message.local_id
		       ? found
		       : NULL;
}

/* The connection whose request this answers; it does not know the peer's ID yet. */
static struct cm_connection *requester(const struct arrival *in, enum cm_state state)
{
	struct cm_connection *found = cm_find_by_local_id(in->cm, in->from, in->message.remote_id);

	return found && found->state == state ? found : NULL;
}

static enum outcome on_unawaited_rep(const struct arrival *in)
{
	struct cm_connection *connection = addressee(in);

	if (!connection) {
		if (!recovering(in))
			cm_refuse(in, CM_REJECT_INVALID_ID);
		return UNEXPECTED;
	}
	if (connection->state == CM_REP_RECEIVED)
		cm_ask_for_patience(in, connection, CM_ABOUT_REP);
	else if (connection->state == CM_ESTABLISHED)
		cm_send_answer(in->cm, in->from, &in->message,
			       &(struct cm_message){ .attribute = CM_RTU,
						     .local_id = connection->identity.local_id });
	else if (connection->last_attribute == CM_REJ)
		cm_conn_resend(in->cm, connection);
	return DUPLICATE;
}

static enum outcome on_rep(const struct arrival *in)
{
	struct cm_connection *connection = requester(in, CM_REQ_SENT);
	struct xroce_cm_offer offer = in->message.offer;

	if (!connection)
		return on_unawaited_rep(in);
	if (connection->service == XROCE_CM_XRC)
		offer.qpn = in->message.xrc_qpn;
	if (cm_find_by_remote_id(in->cm, in->from, in->message.local_id) ||
	    cm_end_stale_connection(in, offer.qpn)) {
		cm_refuse(in, CM_REJECT_STALE);
		cm_conn_notify(in->cm, connection, XROCE_CM_REJECTED, CM_REJECT_STALE, NULL);
		cm_conn_end(in->cm, connection, CM_CLOSED, in->now);
		return HANDLED;
	}
	if (cm_conn_set_remote(in->cm, connection, in->message.local_id, offer.qpn))
		return BUSY;
	memcpy(connection->peer.mac, in->from->mac, sizeof(in->from->mac));
	cm_conn_enter(connection, CM_REP_RECEIVED);
	cm_conn_notify(in->cm, connection, XROCE_CM_ACCEPTED, 0, &offer);
	return HANDLED;
}

static enum outcome on_rtu(const struct arrival *in)
{
	struct cm_connection *connection = addressee(in);

	if (!connection)
		return UNEXPECTED;
	if (connection->state != CM_REP_SENT)
		return DUPLICATE;
	cm_establish(in->cm, connection);
	return HANDLED;
}

static enum outcome on_mra(const struct arrival *in)
{
	bool about_req = in->message.subject == CM_ABOUT_REQ;
	struct cm_connection *connection =
		about_req ? requester(in, CM_REQ_SENT) ?: requester(in, CM_SIDR_SENT)
			  : addressee(in);

	if (!connection || (!about_req && (in->message.subject != CM_ABOUT_REP ||
					   connection->state != CM_REP_SENT)))
		return UNEXPECTED;
	/* Retries go on, since nothing else would bring back a lost REJ. */
	connection->waits_until = in->now + cm_duration(in->message.service_timeout);
	connection->retries_left = CM_MAX_RETRIES;
	return HANDLED;
}

static void retry_with_smaller_mtu(const struct arrival *in, struct cm_connection *connection)
{
	uint8_t wanted = in->message.info_length ? in->message.info[0] >> MTU_INFO_SHIFT : 0;
	struct cm_message req;

	connection->mtu =
		wanted >= SMALLEST_MTU && wanted < connection->mtu ? wanted : connection->mtu - 1;
	cm_parse(&req, connection->last_sent, CM_MAD_SIZE);
	req.path.mtu = connection->mtu;
	/* Copies of the first REJ then match nothing. */
	cm_conn_change_id(in->cm, connection);
	cm_conn_ask(in->cm, connection, &req, CM_REQ_SENT, in->now);
}

static void finish_disconnecting(const struct arrival *in, struct cm_connection *connection)
{
	cm_conn_notify(in->cm, connection, XROCE_CM_DISCONNECTED, 0, NULL);
	cm_conn_end(in->cm, connection, CM_TIMEWAIT, in->now);
}

static enum outcome on_rej(const struct arrival *in)
{
	const struct cm_message *rej = &in->message;
	struct cm_connection *connection = requester(in, CM_REQ_SENT);

	if (connection && rej->reason == CM_REJECT_INVALID_MTU && connection->mtu > SMALLEST_MTU) {
		retry_with_smaller_mtu(in, connection);
		return HANDLED;
	}
	/* A peer that gives up before our REP has reached it cannot name our ID. */
	if (!connection && rej->subject != CM_ABOUT_REQ)
		connection = rej->remote_id ? addressee(in)
					    : cm_find_by_remote_id(in->cm, in->from, rej->local_id);
	if (!connection || connection->service == XROCE_CM_UD)
		return UNEXPECTED;
	switch (connection->state) {
	case CM_DREQ_RECEIVED:
	case CM_TIMEWAIT:
	case CM_CLOSED:
		return DUPLICATE;
	case CM_DREQ_SENT:
		finish_disconnecting(in, connection);
		return HANDLED;
	default:
		cm_conn_notify(in->cm, connection, XROCE_CM_REJECTED, rej->reason, &rej->offer);
		cm_conn_end(in->cm, connection, CM_CLOSED, in->now);
		return HANDLED;
	}
}

static void confirm_disconnect(const struct arrival *in)
{
	cm_send_answer(
		in->cm, in->from, &in->message,
		&(struct cm_message){ .attribute = CM_DREP, .local_id = in->message.remote_id });
}

static enum outcome on_unawaited_dreq(const struct arrival *in)
{
	struct cm_connection *connection = requester(in, CM_REQ_SENT);

	if (!connection && recovering(in))
		return UNEXPECTED;
	confirm_disconnect(in);
	if (!connection)
		return UNEXPECTED;
	/* It has overtaken the REP, which must not connect us to a peer that has left. */
	cm_conn_notify(in->cm, connection, XROCE_CM_REJECTED, CM_REJECT_CONSUMER, NULL);
	cm_conn_end(in->cm, connection, CM_CLOSED, in->now);
	return HANDLED;
}

static enum outcome on_dreq(const struct arrival *in)
{
	struct cm_connection *connection = addressee(in);

	if (!connection)
		return on_unawaited_dreq(in);
	if (in->message.remote_qpn != connection->identity.local_qpn)
		return UNEXPECTED;
	/* The peer was connected, so the RTU is lost. Programs wait for that event first. */
	if (connection->state == CM_REP_SENT)
		cm_establish(in->cm, connection);
	switch (connection->state) {
	case CM_ESTABLISHED:
		/* As in Linux, the DREP waits for the owner, which may have data to flush. */
		connection->identity.transaction = in->message.transaction;
		cm_conn_enter(connection, CM_DREQ_RECEIVED);
		cm_conn_notify(in->cm, connection, XROCE_CM_DISCONNECTED, 0, NULL);
		return HANDLED;
	case CM_DREQ_SENT:
		confirm_disconnect(in);
		finish_disconnecting(in, connection);
		return HANDLED;
	case CM_TIMEWAIT:
	case CM_CLOSED:
		confirm_disconnect(in);
		return DUPLICATE;
	case CM_DREQ_RECEIVED:
		return DUPLICATE;
	default:
		return UNEXPECTED;
	}
}

static enum outcome on_drep(const struct arrival *in)
{
	struct cm_connection *connection = addressee(in);

	if (!connection)
		return UNEXPECTED;
	if (connection->state != CM_DREQ_SENT)
		return DUPLICATE;
	finish_disconnecting(in, connection);
	return HANDLED;
}

static enum outcome on_sidr_rep(const struct arrival *in)
{
	struct cm_connection *connection = requester(in, CM_SIDR_SENT);
	uint16_t status = in->message.reason;

	if (!connection)
		return UNEXPECTED;
	cm_conn_notify(in->cm, connection, status ? XROCE_CM_REJECTED : XROCE_CM_ACCEPTED, status,
		       &in->message.offer);
	cm_conn_end(in->cm, connection, CM_CLOSED, in->now);
	return HANDLED;
}

static enum outcome (*const handlers[])(const struct arrival *in) = {
	[CM_REQ] = cm_on_request,    [CM_MRA] = on_mra,
	[CM_REJ] = on_rej,	     [CM_REP] = on_rep,
	[CM_RTU] = on_rtu,	     [CM_DREQ] = on_dreq,
	[CM_DREP] = on_drep,	     [CM_SIDR_REQ] = cm_on_request,
	[CM_SIDR_REP] = on_sidr_rep,
};

void cm_receive(struct cm *cm, const struct cm_peer *from, const uint8_t *mad, size_t size,
		uint64_t now)
{
	struct arrival in = { .cm = cm, .from = from, .now = now };

	if (!cm_parse(&in.message, mad, size)) {
		cm->counters.cm_drop_malformed++;
		return;
	}
	enum outcome outcome = handlers[in.message.attribute](&in);

	cm->counters.cm_rcvd_msgs++;
	cm->counters.cm_duplicates += outcome == DUPLICATE;
	cm->counters.cm_drop_unexpected += outcome == UNEXPECTED;
	cm->counters.cm_drop_busy += outcome == BUSY;
}
