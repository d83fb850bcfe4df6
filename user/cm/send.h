/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sending messages, and keeping them to be sent again. */
#pragma once

#include "cm/cm.h"

/* Fills in the IDs and the transaction, and keeps the message for cm_conn_resend(). */
void cm_conn_send(struct cm *cm, struct cm_connection *connection, struct cm_message *message);
void cm_conn_resend(struct cm *cm, struct cm_connection *connection);
/* Sends, enters the state, and sends again until another state is entered. */
void cm_conn_ask(struct cm *cm, struct cm_connection *connection, struct cm_message *message,
		 enum cm_state state, uint64_t now);
/* Rejects, in whatever state, and closes. offer may be NULL. */
void cm_conn_reject(struct cm *cm, struct cm_connection *connection, enum cm_reject_reason reason,
		    const struct xroce_cm_offer *offer, uint64_t now);
/* Answers a message without keeping anything. answer->local_id is the caller's to set. */
void cm_send_answer(struct cm *cm, const struct cm_peer *peer, const struct cm_message *question,
		    struct cm_message *answer);
