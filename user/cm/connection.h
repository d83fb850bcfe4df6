/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A manager's connections: finding them, their states and their timers. */
#pragma once

#include "cm/cm.h"

/* Timeout codes: t stands for 4.096 us * 2^t. */
enum {
	/* What we tell peers, as Linux does. */
	CM_RESPONSE_TIMEOUT = 20,
	CM_SERVICE_TIMEOUT = 24,
	CM_ACK_DELAY = 15,
	CM_MAX_RETRIES = 15,

	/* Peers ignore duplicates, so a loss need not cost the 4.3 s of CM_RESPONSE_TIMEOUT. */
	CM_FIRST_RETRY = 15,
	CM_LAST_RETRY = 19,
	/* Except that Linux takes a SIDR_REQ that crosses its answer for a new request. */
	CM_FIRST_SIDR_RETRY = 18,

	/* perftest -R connects while its server is still on the way to rdma_listen(). */
	CM_DEFERRAL = 17,
	CM_MAX_TIMEWAIT = 20,
	/* A released connection answers duplicates for as long as our own retries would last. */
	CM_LINGER = 23,
};

static inline uint64_t cm_duration(unsigned int timeout)
{
	return UINT64_C(4096) << timeout;
}

/* With a random local ID unless one is asked for. NULL without memory. */
struct cm_connection *cm_conn_create(struct cm *cm, const struct cm_peer *peer, uint32_t local_id);
void cm_conn_free(struct cm *cm, struct cm_connection *connection);
void cm_conn_change_id(struct cm *cm, struct cm_connection *connection);
/* Makes the connection known by its peer's ID and, unless it is 0, QP number. 0 or ENOMEM. */
int cm_conn_set_remote(struct cm *cm, struct cm_connection *connection, uint32_t id, uint32_t qpn);

/* Each finds only a connection with that peer. */
struct cm_connection *cm_find_by_local_id(struct cm *cm, const struct cm_peer *peer, uint32_t id);
struct cm_connection *cm_find_by_remote_id(struct cm *cm, const struct cm_peer *peer, uint32_t id);
struct cm_connection *cm_find_by_remote_qpn(struct cm *cm, const struct cm_peer *peer,
					    uint32_t qpn);

void cm_conn_set_timer(struct cm *cm, struct cm_connection *connection, unsigned int timeout,
		       uint64_t now);
/* Enters a state that has no timer. */
void cm_conn_enter(struct cm_connection *connection, enum cm_state state);
/* Enters CM_TIMEWAIT or CM_CLOSED. */
void cm_conn_end(struct cm *cm, struct cm_connection *connection, enum cm_state state,
		 uint64_t now);
/* Moves it among these orphans, or with NULL, among none. */
void cm_conn_file(struct cm_connection *connection, struct cm_orphans *orphans);
/* Files a released connection under its state. May free another released one. */
void cm_conn_orphan(struct cm *cm, struct cm_connection *connection, uint64_t now);
void cm_conn_notify(struct cm *cm, struct cm_connection *connection, enum xroce_cm_event_type type,
		    uint32_t status, const struct xroce_cm_offer *offer);
