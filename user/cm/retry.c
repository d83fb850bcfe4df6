/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What happens when a timer expires: sending again, and giving up. */
#include <errno.h>

#include "cm/connection.h"
#include "cm/request.h"
#include "cm/send.h"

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
	} else if (connection->state == CM_DEFERRED) {
		cm_end_deferral(cm, connection, now);
	} else if (connection->state == CM_TIMEWAIT) {
		cm_conn_enter(connection, CM_CLOSED);
		cm_conn_notify(cm, connection, XROCE_CM_TIMEWAIT_OVER, 0, NULL);
	} else if (connection->retries_left || now < connection->waits_until) {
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
