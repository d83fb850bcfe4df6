/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A lane with what it has of the daemon: a session, and through that a port. */
#pragma once

#include "runtime/lane.h"
#include "runtime/session.h"

struct lane_session {
	struct lane lane;
	struct session session;
	struct device *device;
	uint32_t peers[XROCE_MAX_PORTS]; /* the control thread's: those that it has dealt with */
	/* For all lanes but the first. The control thread sets it, under the sessions' lock. */
	bool has_port;

	/* Under the device's lock. */
	bool is_reserved; /* by a thread domain */
	uint32_t free_slot_count;
	uint16_t free_slots[XROCE_MAX_QP];
};

#define lane_session_of(pointer) container_of(pointer, struct lane_session, lane)

/* A QP's place in the session's stats. */
static inline struct xroce_qp_stats *lane_session_take_slot(struct lane_session *lane_session)
{
	struct xroce_client_stats *stats = lane_session->session.stats;

	return &stats->qps[lane_session->free_slot_count
				   ? lane_session->free_slots[--lane_session->free_slot_count]
				   : stats->slots_used++];
}

static inline void lane_session_release_slot(struct lane_session *lane_session,
					     const struct xroce_qp_stats *slot)
{
	lane_session->free_slots[lane_session->free_slot_count++] =
		slot - lane_session->session.stats->qps;
}
