/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cm/send.h"

#include <endian.h>
#include <string.h>

#include "cm/connection.h"

static void transmit(struct cm *cm, const struct cm_peer *peer, enum cm_attribute attribute,
		     const uint8_t *mad)
{
	cm->counters.cm_sent_msgs++;
	cm->counters.cm_sent_rejects += attribute == CM_REJ;
	cm->hooks->send(cm->context, peer, attribute, mad);
}

void cm_send_answer(struct cm *cm, const struct cm_peer *peer, const struct cm_message *question,
		    struct cm_message *answer)
{
	uint8_t mad[CM_MAD_SIZE];

	answer->transaction = question->transaction;
	answer->remote_id = question->local_id;
	answer->service_id = question->service_id;
	cm_build(answer, mad);
	transmit(cm, peer, answer->attribute, mad);
}

void cm_conn_resend(struct cm *cm, struct cm_connection *connection)
{
	transmit(cm, &connection->peer, connection->last_attribute, connection->last_sent);
}

void cm_conn_send(struct cm *cm, struct cm_connection *connection, struct cm_message *message)
{
	message->transaction = connection->identity.transaction;
	message->local_id = connection->identity.local_id;
	message->remote_id = connection->identity.remote_id;
	message->service_id = connection->identity.service_id;
	message->guid = cm->guid;
	cm_build(message, connection->last_sent);
	connection->last_attribute = message->attribute;
	cm_conn_resend(cm, connection);
}

void cm_conn_ask(struct cm *cm, struct cm_connection *connection, struct cm_message *message,
		 enum cm_state state, uint64_t now)
{
	connection->state = state;
	connection->retries_left = CM_MAX_RETRIES;
	connection->waits_until = 0;
	cm_conn_set_timer(cm, connection,
			  state == CM_SIDR_SENT ? CM_FIRST_SIDR_RETRY : CM_FIRST_RETRY, now);
	cm_conn_send(cm, connection, message);
}

void cm_conn_reject(struct cm *cm, struct cm_connection *connection, enum cm_reject_reason reason,
		    const struct xroce_cm_offer *offer, uint64_t now)
{
	struct cm_message message = { .attribute = CM_REJ, .reason = reason };

	if (connection->state == CM_SIDR_RECEIVED) {
		message.attribute = CM_SIDR_REP;
		message.reason = CM_SIDR_REJECTED;
	} else if (connection->state == CM_REQ_RECEIVED) {
		message.subject = CM_ABOUT_REQ;
	} else {
		message.subject =
			connection->state == CM_REP_RECEIVED ? CM_ABOUT_REP : CM_ABOUT_OTHER;
	}
	/* We may not know the peer's ID, so it finds the connection by ours and our GUID. */
	if (reason == CM_REJECT_TIMEOUT) {
		uint64_t guid = htobe64(cm->guid);

		message.info_length = sizeof(guid);
		memcpy(message.info, &guid, sizeof(guid));
	}
	if (offer) {
		message.offer.data_length = offer->data_length;
		memcpy(message.offer.data, offer->data, offer->data_length);
	}
	cm_conn_send(cm, connection, &message);
	cm_conn_end(cm, connection, CM_CLOSED, now);
}
