/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process's way to the wire. What it is made of is the backend's business. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "daemon/core/loop.h"
#include "daemon/state.h"

struct port {
	struct table_entry entry; /* by id */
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

	/* On XDP, once it is deleted. */
	int socket_probe;
	struct list retired;
};

/*
 * Makes a port for the connection's process, or with NULL for the daemon. Unless that is refused
 * at once, opened() later gets the reply to send, and the port or NULL. flags: xroce_port_flags.
 */
int port_open(const struct connection *connection, uint32_t flags, struct xroce_reply *refusal,
	      void (*opened)(void *context, struct port *port, struct xroce_reply *reply),
	      void *context);

/* Frees its QP numbers and memberships, and has it deleted. */
void port_close(struct port *port);

/* Turns the loop until every closed port has been deleted. */
void ports_finish(void);

struct port *port_by_id(uint32_t id);
/* By the number that directories know it by. */
struct port *port_by_number(uint32_t number);
/* The first open one from *slot on. It moves *slot past it. */
struct port *port_next(uint32_t *slot);

/* By its number in struct peer. */
bool process_has_port(uint64_t process);

/* Takes over one of a dead daemon's ports. It is an orphan until its client comes back. */
struct port *port_adopt(uint32_t slot);

/* The one that it receives on. */
static inline int port_socket(const struct port *port)
{
	return port->fds.fds[0];
}

static inline bool port_is_orphan(const struct port *port)
{
	return !port->fds.count;
}

/* Outside the daemon's PID namespace, every process has the PID 0. */
static inline bool peer_is_same_process(const struct peer *one, const struct peer *other)
{
	return one->process && one->process == other->process && one->uid == other->uid &&
	       one->device == other->device;
}

static inline bool ports_are_of_one_process(const struct port *port, const struct port *other)
{
	return other &&
	       (other == port || peer_is_same_process(&port->record.peer, &other->record.peer));
}

/* The orphan whose socket this is, or NULL. */
struct port *port_find_orphan(int socket, uid_t uid);
/* Those that its process has brought back, in the order of their queues. */
void port_take_sockets(struct port *port, const int *sockets, unsigned int count);
