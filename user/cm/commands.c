/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a connection's owner can do with it. */
#include <errno.h>

#include "cm/connection.h"
#include "cm/send.h"
#include "xroce/roce.h"

enum {
	/* RoCE has no LIDs. */
	PERMISSIVE_LID = 0xffff,
	RESTORED_TIMEWAIT = 17,
};

static void describe_transport(struct cm_message *message, enum xroce_cm_service service)
{
	if (service == XROCE_CM_UC) {
		message->transport = CM_TRANSPORT_UC;
	} else if (service == XROCE_CM_XRC) {
		/* The connecting end of XRC only sends. */
		message->transport = CM_TRANSPORT_EXTENDED;
		message->extended_transport = CM_EXTENDED_XRC;
		message->offer.responder_resources = 0;
	}
}

int cm_connect(struct cm *cm, const struct cm_request *request, void *owner, uint64_t now,
	       struct cm_connection **connection)
{
	bool datagram = request->service == XROCE_CM_UD;
	struct cm_message message = {
		.attribute = datagram ? CM_SIDR_REQ : CM_REQ,
		.pkey = ROCE_DEFAULT_PKEY,
		.local_lid = PERMISSIVE_LID,
		.remote_lid = PERMISSIVE_LID,
		.remote_response_timeout = CM_RESPONSE_TIMEOUT,
		.local_response_timeout = CM_RESPONSE_TIMEOUT,
		.max_retries = CM_MAX_RETRIES,
		.path = request->path,
		.offer = request->offer,
	};

	if (request->offer.data_length >
	    (datagram ? XROCE_CM_DATAGRAM_CONNECT_DATA : XROCE_CM_CONNECT_DATA))
		return EINVAL;
	struct cm_connection *created = cm_conn_create(cm, &request->peer, request->local_id);

	if (!created)
		return ENOMEM;
	message.path.mtu = MIN(request->path.mtu, request->peer.mtu);
	describe_transport(&message, request->service);
	cm_add_ip_header(&message, &request->addresses);
	created->owner = owner;
	created->service = request->service;
	created->identity.service_id = message.service_id;
	created->identity.local_qpn = request->offer.qpn & ROCE_QPN_MASK;
	created->mtu = message.path.mtu;
	created->ack_timeout = request->path.ack_timeout;
	cm_conn_ask(cm, created, &message, datagram ? CM_SIDR_SENT : CM_REQ_SENT, now);
	*connection = created;
	return 0;
}

static enum cm_state state_at(enum xroce_cm_stage stage, enum xroce_cm_service service)
{
	if (service == XROCE_CM_UD)
		return CM_SIDR_RECEIVED;
	if (stage == XROCE_CM_STAGE_REQUESTED)
		return CM_REQ_RECEIVED;
	return stage == XROCE_CM_STAGE_ACCEPTED ? CM_REP_RECEIVED : CM_ESTABLISHED;
}

int cm_restore(struct cm *cm, const struct cm_peer *peer, const struct xroce_cm_identity *identity,
	       enum xroce_cm_service service, enum xroce_cm_stage stage, void *owner,
	       struct cm_connection **connection)
{
	struct cm_connection *repeated = cm_find_by_remote_id(cm, peer, identity->remote_id);

	/* The peer has asked again, before the owner was back. */
	if (repeated && repeated->state == CM_DEFERRED)
		cm_conn_free(cm, repeated);
	if (table_find(&cm->by_local_id, identity->local_id) ||
	    cm_find_by_remote_id(cm, peer, identity->remote_id) ||
	    cm_find_by_remote_qpn(cm, peer, identity->remote_qpn))
		return EEXIST;
	struct cm_connection *created = cm_conn_create(cm, peer, identity->local_id);

	if (!created)
		return ENOMEM;
	if (cm_conn_set_remote(cm, created, identity->remote_id, identity->remote_qpn)) {
		cm_conn_free(cm, created);
		return ENOMEM;
	}
	created->owner = owner;
	created->service = service;
	created->state = state_at(stage, service);
	created->identity.transaction = identity->transaction;
	created->identity.service_id = identity->service_id;
	created->identity.local_qpn = identity->local_qpn;
	created->ack_timeout = RESTORED_TIMEWAIT;
	*connection = created;

	struct cm_connection *other_end = cm_find_by_local_id(cm, peer, identity->remote_id);

	/* On this host. Its DREQ has come too early, and this manager may not live to its retry. */
	if (other_end && other_end->state == CM_DREQ_SENT)
		cm_conn_resend(cm, other_end);
	return 0;
}

int cm_accept(struct cm *cm, struct cm_connection *connection, const struct xroce_cm_offer *offer,
	      uint64_t now)
{
	struct cm_message message = { .attribute = CM_REP,
				      .ack_delay = CM_ACK_DELAY,
				      .offer = *offer };

	if (connection->state == CM_SIDR_RECEIVED &&
	    offer->data_length <= XROCE_CM_DATAGRAM_ACCEPT_DATA) {
		message.attribute = CM_SIDR_REP;
		cm_conn_send(cm, connection, &message);
		cm_conn_end(cm, connection, CM_CLOSED, now);
		return 0;
	}
	if (connection->state != CM_REQ_RECEIVED || offer->data_length > XROCE_CM_ACCEPT_DATA)
		return EINVAL;
	if (connection->service == XROCE_CM_XRC) {
		message.xrc_qpn = offer->qpn;
		message.offer.qpn = 0;
		message.offer.initiator_depth = 0;
		message.offer.srq = 1;
	}
	connection->identity.local_qpn = offer->qpn & ROCE_QPN_MASK;
	cm_conn_ask(cm, connection, &message, CM_REP_SENT, now);
	return 0;
}

int cm_reject(struct cm *cm, struct cm_connection *connection, enum cm_reject_reason reason,
	      const struct xroce_cm_offer *offer, uint64_t now)
{
	switch (connection->state) {
	case CM_SIDR_RECEIVED:
		if (offer->data_length > XROCE_CM_DATAGRAM_ACCEPT_DATA)
			return EINVAL;
		break;
	case CM_REQ_RECEIVED:
	case CM_REP_SENT:
	case CM_REP_RECEIVED:
		if (offer->data_length > XROCE_CM_REJECT_DATA)
			return EINVAL;
		break;
	default:
		return EINVAL;
	}
	cm_conn_reject(cm, connection, reason, offer, now);
	return 0;
}

int cm_establish(struct cm *cm, struct cm_connection *connection)
{
	if (connection->state == CM_REP_RECEIVED)
		cm_conn_send(cm, connection, &(struct cm_message){ .attribute = CM_RTU });
	else if (connection->state == CM_REP_SENT)
		cm_conn_notify(cm, connection, XROCE_CM_ESTABLISHED, 0, NULL);
	else
		return EINVAL;
	cm->counters.cm_established++;
	cm_conn_enter(connection, CM_ESTABLISHED);
	return 0;
}

int cm_disconnect(struct cm *cm, struct cm_connection *connection, uint64_t now)
{
	struct cm_message message = { .attribute = CM_DREQ,
				      .remote_qpn = connection->identity.remote_qpn };

	switch (connection->state) {
	case CM_REP_SENT:
	case CM_ESTABLISHED:
		connection->identity.transaction = connection->identity.local_id;
		cm_conn_ask(cm, connection, &message, CM_DREQ_SENT, now);
		return 0;
	case CM_DREQ_RECEIVED:
		message.attribute = CM_DREP;
		cm_conn_send(cm, connection, &message);
		cm_conn_end(cm, connection, CM_TIMEWAIT, now);
		return 0;
	default:
		return EINVAL;
	}
}

void cm_release(struct cm *cm, struct cm_connection *connection, uint64_t now)
{
	switch (connection->state) {
	case CM_REQ_SENT:
		cm_conn_reject(cm, connection, CM_REJECT_TIMEOUT, NULL, now);
		break;
	case CM_REQ_RECEIVED:
	case CM_REP_RECEIVED:
	case CM_SIDR_RECEIVED:
		cm_conn_reject(cm, connection, CM_REJECT_CONSUMER, NULL, now);
		break;
	default:
		/*
		 * Also in CM_REP_SENT, where Linux rejects: the peer may count itself connected,
		 * and only a DREQ is sent again until it is heard.
		 */
		cm_disconnect(cm, connection, now);
	}
	connection->owner = NULL;
	cm_conn_orphan(cm, connection, now);
}
