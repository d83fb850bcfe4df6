/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the files of the daemon's connection manager share. Errors are positive errno values. */
#pragma once

#include <netinet/in.h>

#include "cm/address.h"
#include "cm/cm.h"
#include "daemon/cm/service.h"
#include "daemon/core/loop.h"
#include "daemon/core/quota.h"

enum {
	CM_HOP_LIMIT = 64
};

/* One device's connection manager. */
struct cm_agent {
	const struct xroce_device_info *info;
	struct cm manager;
	struct table bindings; /* of service ports */
	struct list clients;
	struct watch timer;
	bool awaits_clients; /* that a fault rule has dismissed */
};

struct cm_client;
struct binding;

/* A process's rdma_cm_id, from the time that it has a service port or a connection. */
struct cm_id {
	struct cm_client *client;
	struct table_entry handle;
	struct list sibling; /* among its client's */
	struct list unsent_events;
	struct cm_connection *connection;
	struct xroce_cm_address source;
	struct xroce_cm_address destination;
	uint16_t port_space;

	struct binding *binding;
	struct list sharer; /* among its binding's */
	uint8_t bind_flags;

	/* A listener has a backlog: room for requests that its program has not seen yet. */
	uint16_t backlog;
	uint16_t unseen_count;
	uint8_t service;
	struct list unseen;
	/* Such a request. */
	struct cm_id *listener;
	struct list request;
};

struct cm_client {
	struct cm_agent *agent;
	struct connection *connection;
	struct list node;
	struct watch readable;
	struct watch writable;
	struct list ids;
	struct table handles;
	uint32_t last_handle;
	struct list unsent_events;
	in_addr_t challenge; /* see privilege_check(); 0 if none is open */
	bool reply_unsent;
	bool broken;
};

extern const struct cm_daemon *cm_daemon;
extern struct cm_agent *cm_agents;

/* A private network's are its hosts' GIDs. Elsewhere they stand for the whole host. */
static inline bool cm_is_loopback(const struct cm_agent *agent, const uint8_t *gid)
{
	return !agent->info->network.hosts && address_is_loopback(gid);
}

/* service.c: the link and the timer. */
/* Call it after anything that may have sent a message or set a timer. */
void cm_agent_flush(struct cm_agent *agent);
/* The index of the GID that a peer talks to, or -1. */
int cm_gid_of_peer(const struct cm_agent *agent, const struct cm_peer *peer);
/* The index of the RoCEv2 GID with this address, or -1. */
int cm_gid_of_address(const struct cm_agent *agent, const struct xroce_cm_address *address);
/* As an enum ibv_mtu. */
uint8_t cm_mtu_of_gid(const struct cm_agent *agent, int gid_index);

/* client.c: sockets and ids. */
/* EDQUOT or ENOMEM. */
int cm_id_create(struct cm_client *client, struct cm_id **id);
void cm_id_destroy(struct cm_id *id);
void cm_id_leave_backlog(struct cm_id *id);
struct cm_id *cm_id_find(struct cm_client *client, uint32_t handle);
/* Never blocks, and never closes the client from under its caller. id is NULL for a reply. */
void cm_client_post(struct cm_client *client, struct cm_id *id, const struct xroce_cm_event *event);
void cm_client_close(struct cm_client *client);

/* commands.c */
void cm_client_execute(struct cm_client *client, const struct xroce_cm_command *command);

/* events.c: the manager's hooks. Their context is the agent. */
int cm_admit_request(void *context, struct cm_connection *connection,
		     const struct cm_message *request);
void cm_notify_owner(void *context, struct cm_connection *connection, enum xroce_cm_event_type type,
		     uint32_t status, const struct xroce_cm_offer *offer);

/* ledger.c: the automatic device's connections, for its next daemon. */
int ledger_start(void);
void ledger_stop(void);
/* Enters the id's connection, if it has come so far that the peer would wait for a DREQ. */
void ledger_note(const struct cm_id *id);
void ledger_note_release(const struct cm_connection *connection);
void ledger_forget(void *context, const struct cm_connection *connection);

/* privilege.c */
/* 0 if the client may bind this service port. Otherwise EACCES, with where it can prove that. */
int privilege_check(struct cm_client *client, uint16_t port, struct xroce_cm_address *challenge);

/* port_spaces.c: the port spaces. */
/*
 * Takes id->source, and chooses its service port if that is 0.
 * EADDRINUSE, EADDRNOTAVAIL, ENOMEM.
 */
int port_space_bind(struct cm_id *id);
void port_space_unbind(struct cm_id *id);
/* A listener shares its address with nobody. EADDRINUSE. */
int port_space_make_exclusive(struct cm_id *id, uint8_t flags);
bool port_space_covers(const struct cm_id *id, const struct xroce_cm_address *address);
struct cm_id *port_space_find_listener(struct cm_agent *agent, uint16_t port_space,
				       const struct xroce_cm_address *address);
