/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives requests to their listeners, and a connection's events to its process. */
#pragma once

#include "cm/cm.h"

/* The manager's hooks. Their context is the agent. */
int cm_admit_request(void *context, struct cm_connection *connection,
		     const struct cm_message *request);
void cm_report_refusal(void *context, const struct cm_peer *from, const struct cm_message *request,
		       enum cm_reject_reason reason);
void cm_notify_owner(void *context, struct cm_connection *connection, enum xroce_cm_event_type type,
		     uint32_t status, const struct xroce_cm_offer *offer);
