/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The connection manager's state machines. Messages and the time come in as arguments; messages and
 * events leave through hooks. Functions that can fail return 0 or an errno value.
 */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "wire/cm.h"

/* X(name, help) */
#define CM_COUNTERS(X)                                                                    \
	X(cm_sent_msgs, "CM messages sent")                                               \
	X(cm_rcvd_msgs, "CM messages received")                                           \
	X(cm_retries, "CM messages sent again for want of an answer")                     \
	X(cm_timeouts, "CM messages that were never answered")                            \
	X(cm_duplicates, "CM messages received twice")                                    \
	X(cm_established, "Connections established")                                      \
	X(cm_sent_rejects, "Rejections sent")                                             \
	X(cm_drop_malformed, "Packets for QP 1 dropped because they are not CM messages") \
	X(cm_drop_unexpected, "CM messages that fit no connection, or not its state")     \
	X(cm_drop_busy, "Requests dropped for a full backlog or quota, to be sent again")

#define CM_COUNTER_FIELD(name, help) uint64_t name;

struct cm_counters {
	CM_COUNTERS(CM_COUNTER_FIELD)
};

/* The other end, as the headers around a message show it. */
struct cm_peer {
	uint8_t local_gid[16];
	uint8_t remote_gid[16];
	uint8_t mac[6]; /* where its last answer came from; zero before the first */
	uint16_t vlan;
	bool roce_v1;
	uint8_t mtu; /* enum ibv_mtu: the most that local_gid allows */
	uint8_t sl;
	uint8_t traffic_class;
};

enum cm_state {
	CM_DEFERRED, /* a request that waits for its listener, and has no owner yet */
	CM_REQ_SENT,
	CM_REQ_RECEIVED,
	CM_REP_SENT,
	CM_REP_RECEIVED,
	CM_ESTABLISHED,
	CM_DREQ_SENT,
	CM_DREQ_RECEIVED,
	CM_TIMEWAIT,
	CM_SIDR_SENT,
	CM_SIDR_RECEIVED,
	CM_CLOSED,
};

struct cm_connection {
	void *owner; /* NULL once released */
	enum cm_state state;
	enum xroce_cm_service service;
	struct xroce_cm_identity identity;
	struct cm_peer peer;
	uint8_t mtu;

	/* The rest is the manager's own. */
	uint8_t ack_timeout;
	uint8_t interval; /* the running timer's length, as a timeout code */
	uint8_t retries_left;
	bool has_remote_id;
	bool has_remote_qpn;
	uint16_t last_attribute;
	uint64_t deadline;
	uint64_t waits_until; /* as an MRA asked */
	struct table_entry by_local_id;
	struct table_entry by_remote_id;
	struct table_entry by_remote_qpn;
	struct list timer;
	struct cm_orphans *orphanage;
	struct list orphan;
	uint8_t last_sent[CM_MAD_SIZE]; /* in CM_DEFERRED, the request */
};

enum {
	CM_ADMITTED = 0,
	/* The request is dropped, and its sender is asked to keep trying. */
	CM_BUSY = -1,
	/* Nobody listens, but somebody may be about to. The request is deferred for a moment. */
	CM_EARLY = -2,
};

/* No hook may call into the manager. */
struct cm_hooks {
	void (*send)(void *context, const struct cm_peer *peer, enum cm_attribute attribute,
		     const uint8_t mad[CM_MAD_SIZE]);
	uint32_t (*random)(void *context);
	/* Sets the owner and returns CM_ADMITTED, or gives another answer or a reason to reject.
	 */
	int (*admit)(void *context, struct cm_connection *connection,
		     const struct cm_message *request);
	/* Only for connections with an owner. offer is the peer's, or NULL. */
	void (*notify)(void *context, struct cm_connection *connection,
		       enum xroce_cm_event_type type, uint32_t status,
		       const struct xroce_cm_offer *offer);
	/* Optional. The peer needs no DREQ, or will get no more. It may be called repeatedly. */
	void (*ended)(void *context, const struct cm_connection *connection);
	/* Optional. A REQ was rejected before it had an owner. */
	void (*refused)(void *context, const struct cm_peer *from, const struct cm_message *request,
			enum cm_reject_reason reason);
};

/* Connections without an owner, of which there may be only so many. */
struct cm_orphans {
	struct list list;
	uint32_t count;
	uint32_t limit;
};

enum {
	CM_TIMEOUT_CODES = 32
};

struct cm {
	/* The user keeps these current. */
	uint64_t guid;
	/* Until then, a message for an unknown port or connection may just be early. */
	uint64_t recovering_until;
	struct cm_counters counters;

	const struct cm_hooks *hooks;
	void *context;
	uint64_t hash_keys[6];
	struct table by_local_id;
	struct table by_remote_id;
	struct table by_remote_qpn;
	/* Timers of one length expire in the order in which they were set. */
	struct list timers[CM_TIMEOUT_CODES];
	struct cm_orphans disconnecting;
	struct cm_orphans closed;
	struct cm_orphans deferred;
};

void cm_init(struct cm *cm, const struct cm_hooks *hooks, void *context);
/* Every connection must have been released. */
void cm_free(struct cm *cm);

void cm_receive(struct cm *cm, const struct cm_peer *from, const uint8_t *mad, size_t size,
		uint64_t now);
/* Offers the deferred requests to the admit hook again. */
void cm_listener_added(struct cm *cm, uint64_t now);
/* When cm_expire() must next be called, or NEVER. */
uint64_t cm_deadline(const struct cm *cm);
void cm_expire(struct cm *cm, uint64_t now);

struct cm_request {
	enum xroce_cm_service service;
	uint32_t local_id; /* the one to use if it is free, or 0 */
	struct cm_peer peer;
	struct cm_ip_header addresses;
	struct xroce_cm_path path;
	struct xroce_cm_offer offer;
};

/* Sends a REQ or a SIDR_REQ. EINVAL: too much private data. ENOMEM. */
int cm_connect(struct cm *cm, const struct cm_request *request, void *owner, uint64_t now,
	       struct cm_connection **connection);
/* Takes over a connection from another manager. EEXIST, ENOMEM. */
int cm_restore(struct cm *cm, const struct cm_peer *peer, const struct xroce_cm_identity *identity,
	       enum xroce_cm_service service, enum xroce_cm_stage stage, void *owner,
	       struct cm_connection **connection);

/* Each of these gives EINVAL in the wrong state, or for too much private data. */
int cm_accept(struct cm *cm, struct cm_connection *connection, const struct xroce_cm_offer *offer,
	      uint64_t now);
int cm_reject(struct cm *cm, struct cm_connection *connection, enum cm_reject_reason reason,
	      const struct xroce_cm_offer *offer, uint64_t now);
/* Answers a REP, or stands in for an RTU that the peer's data has overtaken. */
int cm_establish(struct cm *cm, struct cm_connection *connection);
/* Sends a DREQ, or answers the peer's. */
int cm_disconnect(struct cm *cm, struct cm_connection *connection, uint64_t now);

/* Rejects or disconnects as the state demands. The manager frees the connection in its own time. */
void cm_release(struct cm *cm, struct cm_connection *connection, uint64_t now);
