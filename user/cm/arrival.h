/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A message being handled, and the answers that several kinds of message share. */
#pragma once

#include "cm/connection.h"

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

static inline bool recovering(const struct arrival *in)
{
	return in->now < in->cm->recovering_until;
}

/* Rejects a REQ, REP or SIDR_REQ without keeping anything. */
void cm_refuse(const struct arrival *in, int reason);
void cm_ask_for_patience(const struct arrival *in, const struct cm_connection *connection,
			 enum cm_subject subject);
/* True if the QP had a connection, which is now being ended. */
bool cm_end_stale_connection(const struct arrival *in, uint32_t remote_qpn);
