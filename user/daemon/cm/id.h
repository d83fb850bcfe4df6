/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process's rdma_cm_ids, and the client that holds them. */
#pragma once

#include <netinet/in.h>

#include "daemon/cm/agent.h"
#include "daemon/core/connection.h"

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
	struct loop_source readable;
	struct loop_source writable;
	struct list ids;
	struct table handles;
	uint32_t last_handle;
	struct list unsent_events;
	in_addr_t challenge; /* see privilege_check(); 0 if none is open */
	bool reply_unsent;
	bool broken;
};
