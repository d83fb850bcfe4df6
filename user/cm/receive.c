/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each message does in each state. */
#include "cm/connection.h"

#include <string.h>

#include "xroce/limits.h"

enum {
	SMALLEST_MTU = 1,
	/* The information of CM_REJECT_INVALID_MTU starts with the four bits of an MTU that fits.
	 */
	MTU_INFO_SHIFT = 4,
};

struct arrival {
	struct cm *cm;
	const struct cm_peer *from;
	struct cm_message message;
	uint64_t now;
};

enum outcome {
	HANDLED,
	DUPLICATE,
	UNEXPECTED,
	BUSY,
};

static void refuse(const struct arrival *in, int reason)
{
	struct cm_message answer = {
		.attribute = CM_REJ,
		.local_id = in->message.remote_id,
		.subject = in->message.attribute == CM_REP ? CM_ABOUT_REP : CM_ABOUT_REQ,
		.reason = reason,
	};

	if (in->message.attribute == CM_SIDR_REQ) {
		answer.attribute = CM_SIDR_REP;
		answer.reason = CM_SIDR_NO_LISTENER;
	} else if (reason == CM_REJECT_INVALID_MTU) {
		answer.info_length = 1;
		answer.info[0] = in->cm->mtu << MTU_INFO_SHIFT;
	}
	cm_send_answer(in->cm, in->from, &in->message, &answer);
}

static void ask_for_patience(const struct arrival *in, const struct cm_connection *connection,
			     enum cm_subject subject)
{
	cm_send_answer(in->cm, in->from, &in->message,
		       &(struct cm_message){ .attribute = CM_MRA,
					     .local_id = connection->identity.local_id,
					     .subject = subject,
					     .service_timeout = CM_SERVICE_TIMEOUT });
}

static bool recovering(const struct arrival *in)
{
	return in->now < in->cm->recovering_until;
}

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

/* A QP has one connection, so if the peer offers it again, it has forgotten the first (12.9.8.3).
 */
static bool end_stale_connection(const struct arrival *in, uint32_t remote_qpn)
{
	struct cm_connection *stale = cm_find_by_remote_qpn(in->cm, in->from, remote_qpn);

	if (stale)
		cm_disconnect(in->cm, stale, in->now);
	return stale;
}

static void answer_repeated_request(const struct arrival *in, struct cm_connection *connection)
{
	bool over = connection->state == CM_TIMEWAIT || connection->state == CM_CLOSED;

	if (connection->state == CM_REQ_RECEIVED)
		ask_for_patience(in, connection, CM_ABOUT_REQ);
	else if (connection->state == CM_REP_SENT || connection->last_attribute == CM_REJ ||
		 connection->last_attribute == CM_SIDR_REP)
		cm_conn_resend(in->cm, connection);
	else if (over)
		refuse(in, CM_REJECT_STALE);
}

/* Returns 0 or a reason to reject. */
static int check_req(const struct arrival *in, enum xroce_cm_service *service)
{
	const struct cm_message *req = &in->message;

	if (req->transport == CM_TRANSPORT_RC)
		*service = XROCE_CM_RC;
	else if (req->transport == CM_TRANSPORT_UC)
		*service = XROCE_CM_UC;
	else if (req->transport == CM_TRANSPORT_EXTENDED &&
		 req->extended_transport == CM_EXTENDED_XRC)
		*service = XROCE_CM_XRC;
	else
		return CM_REJECT_TRANSPORT;
	/* Otherwise anyone could point a QP at a third host. */
	if (memcmp(req->path.local_gid, in->from->remote_gid, sizeof(req->path.local_gid)) != 0 ||
	    memcmp(req->path.remote_gid, in->from->local_gid, sizeof(req->path.remote_gid)) != 0)
		return CM_REJECT_INVALID_GID;
	if (req->path.sl > XROCE_MAX_SL)
		return CM_REJECT_INVALID_SL;
	if (req->path.mtu < SMALLEST_MTU || req->path.mtu > in->cm->mtu)
		return CM_REJECT_INVALID_MTU;
	return end_stale_connection(in, req->offer.qpn) ? CM_REJECT_STALE : 0;
}

/* Returns what the admit hook does. */
static int admit(const struct arrival *in, enum xroce_cm_service service)
{
	const struct cm_message *request = &in->message;
	struct cm *cm = in->cm;
	struct cm_connection *connection = cm_conn_create(cm, in->from, 0);
	int verdict = CM_BUSY;

	if (!connection)
		return CM_BUSY;
	connection->state = service == XROCE_CM_UD ? CM_SIDR_RECEIVED : CM_REQ_RECEIVED;
	connection->service = service;
	connection->service_id = request->service_id;
	connection->transaction = request->transaction;
	connection->mtu = request->path.mtu;
	connection->ack_timeout = request->path.ack_timeout;
	if (service != XROCE_CM_UD) {
		connection->peer.sl = request->path.sl;
		connection->peer.traffic_class = request->path.traffic_class;
	}
	if (!cm_conn_set_remote(cm, connection, request->local_id, request->offer.qpn))
		verdict = cm->hooks->admit(cm->context, connection, request);
	if (verdict != CM_ADMITTED)
		cm_conn_free(cm, connection);
	return verdict;
}

static enum outcome on_request(const struct arrival *in)
{
	struct cm_connection *known = cm_find_by_remote_id(in->cm, in->from, in->message.local_id);
	enum xroce_cm_service service = XROCE_CM_UD;

	if (known) {
		answer_repeated_request(in, known);
		return DUPLICATE;
	}
	int verdict = in->message.attribute == CM_REQ ? check_req(in, &service) : 0;

	if (!verdict)
		verdict = admit(in, service);
	if (verdict == CM_BUSY || (verdict == CM_REJECT_NO_LISTENER && recovering(in)))
		return BUSY;
	if (verdict != CM_ADMITTED)
		refuse(in, verdict);
	return HANDLED;
}

static enum outcome on_unawaited_rep(const struct arrival *in)
{
	struct cm_connection *connection = addressee(in);

	if (!connection) {
		if (!recovering(in))
			refuse(in, CM_REJECT_INVALID_ID);
		return UNEXPECTED;
	}
	if (connection->state == CM_REP_RECEIVED)
		ask_for_patience(in, connection, CM_ABOUT_REP);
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
	    end_stale_connection(in, offer.qpn)) {
		refuse(in, CM_REJECT_STALE);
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
	struct cm_connection *connection = about_req ? requester(in, CM_REQ_SENT) : addressee(in);

	if (!connection || (!about_req && (in->message.subject != CM_ABOUT_REP ||
					   connection->state != CM_REP_SENT)))
		return UNEXPECTED;
	/* Retries go on, slowly, since nothing else would bring back a lost REJ. */
	connection->patient_until = in->now + cm_duration(in->message.service_timeout);
	cm_conn_set_timer(in->cm, connection, CM_LAST_RETRY, in->now);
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
		connection->transaction = in->message.transaction;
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
	[CM_REQ] = on_request, [CM_MRA] = on_mra,	   [CM_REJ] = on_rej,
	[CM_REP] = on_rep,     [CM_RTU] = on_rtu,	   [CM_DREQ] = on_dreq,
	[CM_DREP] = on_drep,   [CM_SIDR_REQ] = on_request, [CM_SIDR_REP] = on_sidr_rep,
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
