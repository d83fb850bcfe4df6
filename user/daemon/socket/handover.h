/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The automatic device has a daemon in each confinement that its runs come from. One serves, and
 * the others stand by with a copy of its store. This is the side of the one that serves.
 */
#pragma once

#include "daemon/core/connection.h"

/*
 * In STORED_HANDOVER. Whoever has the lock on that file's byte 0 serves the device. A standby
 * shares a lock on byte N, where N is the term of the last daemon that it has enlisted with.
 */
struct handover {
	uint64_t waiting_since; /* for standbys of earlier terms, or 0 */
	uint64_t best_rank; /* of the standbys */
	uint32_t term; /* counts the daemons that have served */
	uint32_t stored_count; /* a standby that has fewer descriptors cannot take over */
	bool device_has_ended;
};

/* False if another process has the lock. */
bool handover_take_lock(void);
/* The caller, which has served, is a standby from here on. */
void handover_step_down(void);
void handover_note_enlistment(uint32_t term);
/* By another process. */
bool handover_is_locked(void);

/* Returns 0 or an errno value. */
int handover_start(void);

struct xroce_enlistment handover_answer(const struct xroce_standby *request);
/* Takes over a connection whose XROCE_OP_STAND_BY has been answered. */
void handover_add_standby(struct connection *connection, const struct xroce_standby *request);
bool handover_has_standby(void);

/* False while a standby has yet to enlist again: it could not take over if it lacked anything. */
bool handover_lets_store_grow(void);
/* Call it once the store has grown, and before any process depends on that. */
void handover_share_store(void);

/* Ask after each turn of the loop. True when the daemon should leave the device to a standby. */
bool handover_is_due(void);
/* Makes it due soon if there is a standby, whatever its rank. */
void handover_request(void);

/* No standby is to carry on. */
void handover_end(void);
