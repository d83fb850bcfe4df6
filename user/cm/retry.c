/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sending messages, sending them again, and giving up. */
#include "cm/connection.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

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
	connection->patient_until = 0;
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

void cm_conn_set_timer(struct cm *cm, struct cm_connection *connection, unsigned int timeout,
		       uint64_t now)
{
	connection->interval = timeout;
	connection->deadline = now + cm_duration(timeout);
	list_remove(&connection->timer);
	list_append(&cm->timers[timeout], &connection->timer);
}

static void give_up(struct cm *cm, struct cm_connection *connection, uint64_t now)
{
	cm->counters.cm_timeouts++;
	if (connection->state == CM_DREQ_SENT) {
		cm_conn_notify(cm, connection, XROCE_CM_DISCONNECTED, ETIMEDOUT, NULL);
		cm_conn_end(cm, connection, CM_TIMEWAIT, now);
		return;
	}
	cm_conn_notify(cm, connection, XROCE_CM_TIMED_OUT, ETIMEDOUT, NULL);
	if (connection->state == CM_SIDR_SENT)
		cm_conn_end(cm, connection, CM_CLOSED, now);
	else
		cm_conn_reject(cm, connection, CM_REJECT_TIMEOUT, NULL, now);
}

static void expire(struct cm *cm, struct cm_connection *connection, uint64_t now)
{
	if (connection->state == CM_CLOSED) {
		cm_conn_free(cm, connection);
	} else if (connection->state == CM_HELD) {
		cm_end_hold(cm, connection, now);
	} else if (connection->state == CM_TIMEWAIT) {
		cm_conn_enter(connection, CM_CLOSED);
		cm_conn_notify(cm, connection, XROCE_CM_TIMEWAIT_OVER, 0, NULL);
	} else if (connection->retries_left || now < connection->patient_until) {
		connection->retries_left -= connection->retries_left > 0;
		cm->counters.cm_retries++;
		cm_conn_set_timer(cm, connection, MIN(connection->interval + 1, CM_LAST_RETRY),
				  now);
		cm_conn_resend(cm, connection);
	} else {
		give_up(cm, connection, now);
	}
}

static struct cm_connection *next_to_expire(const struct cm *cm)
{
	struct cm_connection *next = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(cm->timers); i++) {
		if (list_empty(&cm->timers[i]))
			continue;
		struct cm_connection *first =
			list_first(&cm->timers[i], struct cm_connection, timer);

		if (!next || first->deadline < next->deadline)
			next = first;
	}
	return next;
}

uint64_t cm_deadline(const struct cm *cm)
{
	const struct cm_connection *next = next_to_expire(cm);

	return next ? next->deadline : NEVER;
}

void cm_expire(struct cm *cm, uint64_t now)
{
	struct cm_connection *next;

	while ((next = next_to_expire(cm)) && next->deadline <= now)
		expire(cm, next, now);
}
