/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cm/request.h"

#include <string.h>

#include "cm/send.h"
#include "xroce/limits.h"

static void answer_repeated_request(const struct arrival *in, struct cm_connection *connection)
{
	bool over = connection->state == CM_TIMEWAIT || connection->state == CM_CLOSED;

	if (connection->state == CM_REQ_RECEIVED || connection->state == CM_SIDR_RECEIVED)
		cm_ask_for_patience(in, connection, CM_ABOUT_REQ);
	else if (connection->state == CM_REP_SENT || connection->last_attribute == CM_REJ ||
		 connection->last_attribute == CM_SIDR_REP)
		cm_conn_resend(in->cm, connection);
	else if (over)
		cm_refuse(in, CM_REJECT_STALE);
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
	if (req->path.mtu < SMALLEST_MTU || req->path.mtu > in->from->mtu)
		return CM_REJECT_INVALID_MTU;
	return cm_end_stale_connection(in, req->offer.qpn) ? CM_REJECT_STALE : 0;
}

static struct cm_connection *open_connection(const struct arrival *in,
					     enum xroce_cm_service service)
{
	const struct cm_message *request = &in->message;
	struct cm_connection *connection = cm_conn_create(in->cm, in->from, 0);

	if (!connection)
		return NULL;
	if (cm_conn_set_remote(in->cm, connection, request->local_id, request->offer.qpn)) {
		cm_conn_free(in->cm, connection);
		return NULL;
	}
	connection->state = CM_DEFERRED;
	connection->service = service;
	connection->identity.service_id = request->service_id;
	connection->identity.transaction = request->transaction;
	connection->mtu = request->path.mtu;
	connection->ack_timeout = request->path.ack_timeout;
	if (service != XROCE_CM_UD) {
		connection->peer.sl = request->path.sl;
		connection->peer.traffic_class = request->path.traffic_class;
	}
	return connection;
}

/* The listener may be stopped. An MRA that asks for no more than the usual time slows no retry. */
static void ask_to_keep_trying(const struct arrival *in)
{
	cm_send_answer(in->cm, in->from, &in->message,
		       &(struct cm_message){ .attribute = CM_MRA,
					     .subject = CM_ABOUT_REQ,
					     .service_timeout = CM_RESPONSE_TIMEOUT });
}

static enum outcome admit(const struct arrival *in, struct cm_connection *connection,
			  bool may_defer)
{
	struct cm *cm = in->cm;
	int admission = cm->hooks->admit(cm->context, connection, &in->message);

	if (admission == CM_ADMITTED) {
		cm_conn_file(connection, NULL);
		cm_conn_enter(connection, connection->service == XROCE_CM_UD ? CM_SIDR_RECEIVED
									     : CM_REQ_RECEIVED);
		return HANDLED;
	}
	if (admission == CM_EARLY && may_defer) {
		if (!connection->orphanage) {
			cm_build(&in->message, connection->last_sent);
			cm_conn_file(connection, &cm->deferred);
			cm_conn_set_timer(cm, connection, CM_DEFERRAL, in->now);
		}
		return HANDLED;
	}
	cm_conn_free(cm, connection);
	if (admission == CM_EARLY)
		admission = CM_REJECT_NO_LISTENER;
	if (admission == CM_BUSY)
		ask_to_keep_trying(in);
	if (admission == CM_BUSY || (admission == CM_REJECT_NO_LISTENER && recovering(in)))
		return BUSY;
	cm_refuse(in, admission);
	return HANDLED;
}

enum outcome cm_on_request(const struct arrival *in)
{
	struct cm *cm = in->cm;
	struct cm_connection *connection = cm_find_by_remote_id(cm, in->from, in->message.local_id);
	enum xroce_cm_service service = XROCE_CM_UD;

	if (connection) {
		answer_repeated_request(in, connection);
		return DUPLICATE;
	}
	int reason = in->message.attribute == CM_REQ ? check_req(in, &service) : 0;

	if (reason) {
		cm_refuse(in, reason);
		return HANDLED;
	}
	connection = open_connection(in, service);
	return connection ? admit(in, connection, cm->deferred.count < cm->deferred.limit) : BUSY;
}

static void admit_deferred(struct cm *cm, struct cm_connection *connection, bool may_defer,
			   uint64_t now)
{
	struct cm_peer from = connection->peer;
	struct arrival in = { .cm = cm, .from = &from, .now = now };

	cm_parse(&in.message, connection->last_sent, CM_MAD_SIZE);
	cm->counters.cm_drop_busy += admit(&in, connection, may_defer) == BUSY;
}

void cm_end_deferral(struct cm *cm, struct cm_connection *connection, uint64_t now)
{
	admit_deferred(cm, connection, false, now);
}

void cm_listener_added(struct cm *cm, uint64_t now)
{
	list_for_each(struct cm_connection, connection, &cm->deferred.list, orphan)
		admit_deferred(cm, connection, true, now);
}
