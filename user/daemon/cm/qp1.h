/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* QP 1's packets, and the timers that send more of them. */
#pragma once

#include "cm/cm.h"
#include "link/link.h"
#include "wire/echo.h"

struct cm_agent;

void cm_qp1_start(struct link *link);
/* Sends what the link still holds. */
void cm_qp1_stop(void);

/* The manager's hook. Its context is the agent. */
void cm_qp1_send(void *context, const struct cm_peer *peer, enum cm_attribute attribute,
		 const uint8_t mad[CM_MAD_SIZE]);
/* Flushes the link, and looks after whatever that leaves in it. */
void cm_qp1_flush(void);
/* Adds an echo of this many bytes to the link's batch. */
void cm_qp1_send_echo(const struct xroce_route *route, const struct echo *echo, uint32_t size);

void cm_agent_set_timer(struct cm_agent *agent);
/* Call it after anything that may have sent a message or set a timer. */
void cm_agent_flush(struct cm_agent *agent);
