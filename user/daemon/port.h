/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process's way to the wire: a veth pair with an AF_XDP socket on its inner end. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "daemon/core/loop.h"
#include "daemon/state.h"

struct port {
	struct table_entry entry; /* by ifindex */
	struct saved_port record;
	uint32_t slot;
	uint32_t qpn_count;
	uint32_t group_count;
	/* As XROCE_OP_OPEN_PORT gives them. An adopted port has none, and a resumed one the first.
	 */
	struct fd_list fds;

	/* While it is being made or deleted. */
	struct job job;
	const struct connection *connection;
	void (*opened)(void *context, struct port *port, struct xroce_reply *reply);
	void *context;
	int error;
	const char *failed_step;
	int socket_probe;
	struct list retired;
};

int ports_start(void);

/*
 * Makes a port for the connection's process, or with NULL for the daemon. Unless that is refused
 * at once, opened() later gets the reply to send, and the port or NULL.
 */
int port_open(const struct connection *connection, bool direct, struct xroce_reply *refusal,
	      void (*opened)(void *context, struct port *port, struct xroce_reply *reply),
	      void *context);

/* Frees its QP numbers and memberships, and has it deleted. */
void port_close(struct port *port);

/* Turns the loop until every closed port has been deleted. */
void ports_finish(void);

struct port *port_by_ifindex(uint32_t ifindex);
/* The first open one from *slot on. It moves *slot past it. */
struct port *port_next(uint32_t *slot);

/* Takes over a dead daemon's ports. They are orphans until their clients come back. */
void ports_adopt(void);
/* Deletes them instead. */
void ports_delete_saved(void);

struct xroce_port_layout port_layout(const struct port *port);

static inline int port_socket(const struct port *port)
{
	return port->fds.fds[xroce_socket_fd(0)];
}

static inline bool port_is_orphan(const struct port *port)
{
	return !port->fds.count;
}

/* The orphan whose socket this is, or NULL. */
struct port *port_find_orphan(int socket, uid_t uid);

void port_add_drops(const struct port *port, struct port_drops *drops);
