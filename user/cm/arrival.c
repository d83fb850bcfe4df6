/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cm/arrival.h"

#include "cm/send.h"

void cm_refuse(const struct arrival *in, int reason)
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
		answer.info[0] = in->from->mtu << MTU_INFO_SHIFT;
	}
	if (in->message.attribute == CM_REQ && in->cm->hooks->refused)
		in->cm->hooks->refused(in->cm->context, in->from, &in->message, reason);
	cm_send_answer(in->cm, in->from, &in->message, &answer);
}

void cm_ask_for_patience(const struct arrival *in, const struct cm_connection *connection,
			 enum cm_subject subject)
{
	cm_send_answer(in->cm, in->from, &in->message,
		       &(struct cm_message){ .attribute = CM_MRA,
					     .local_id = connection->identity.local_id,
					     .subject = subject,
					     .service_timeout = CM_SERVICE_TIMEOUT });
}

/* A QP has one connection, so if the peer offers it again, it has forgotten the first (12.9.8.3).
 */
bool cm_end_stale_connection(const struct arrival *in, uint32_t remote_qpn)
{
	struct cm_connection *stale = cm_find_by_remote_qpn(in->cm, in->from, remote_qpn);

	if (stale)
		cm_disconnect(in->cm, stale, in->now);
	return stale;
}
