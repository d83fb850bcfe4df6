/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/port.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/backend.h"
#include "daemon/ring_pairs.h"
#include "daemon/core/connection.h"
#include "daemon/core/loop.h"
#include "daemon/core/quota.h"
#include "daemon/core/refusal.h"
#include "daemon/core/resources.h"
#include "daemon/groups.h"
#include "daemon/options.h"
#include "daemon/qpn.h"

static struct port *slots[XROCE_MAX_PORTS];
static struct table open_ports;

struct port *port_by_id(uint32_t id)
{
	return (struct port *)table_find(&open_ports, id);
}

struct port *port_by_number(uint32_t number)
{
	struct port *port = slots[xroce_peer_slot(number)];

	return port && port->entry.key && port->record.number == number ? port : NULL;
}

struct port *port_next(uint32_t *slot)
{
	while (*slot < XROCE_MAX_PORTS) {
		struct port *port = slots[(*slot)++];

		if (port && port->entry.key)
			return port;
	}
	return NULL;
}

static void destroy(struct job *job)
{
	backend->ports->destroy(container_of(job, struct port, job));
}

static void retire(struct job *job)
{
	struct port *port = container_of(job, struct port, job);

	memset(&saved->ports[port->slot], 0, sizeof(port->record));
	slots[port->slot] = NULL;
	quota_give(port->record.peer.uid, QUOTA_PORTS, 1);
	backend->ports->release(port);
}

void port_close(struct port *port)
{
	if (port->entry.key) {
		groups_leave_all(port);
		ring_pairs_close_all(port);
		qpn_free_all(port);
		backend->ports->add_drops(port,
					  &saved->devices[port->record.peer.device].finished.drops);
		table_remove(&open_ports, &port->entry);
		port->entry.key = 0;
	}
	backend->ports->disconnect(port);
	job_start(&port->job, destroy, retire);
}

void ports_finish(void)
{
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++)
		while (slots[slot] && !slots[slot]->entry.key)
			loop_turn(true);
}

static void build(struct job *job)
{
	struct port *port = container_of(job, struct port, job);

	port->record.uses_gso = !daemon_options.no_gso;
	port->error = backend->ports->build(port);
}

/* Gives it what the memory link knows it by. */
static int name_port(struct port *port)
{
	saved->ports_made = saved->ports_made % (UINT32_MAX / XROCE_MAX_PORTS) + 1;
	port->record.number = saved->ports_made * XROCE_MAX_PORTS + port->slot;
	port->failed_step = "find a free QP number";
	return qpn_allocate_for_wakeups(port);
}

static void built(struct job *job)
{
	struct port *port = container_of(job, struct port, job);
	struct xroce_reply reply = { 0 };
	int error = port->error;

	if (!error)
		error = backend->ports->connect(port);
	if (!error)
		error = table_insert(&open_ports, &port->entry, port->record.id);
	if (!error && port->connection)
		error = name_port(port);
	if (error) {
		refuse_failed_step(&reply, error, port->failed_step);
		port->opened(port->context, NULL, &reply);
		port_close(port);
		return;
	}
	if (port->connection)
		saved->ports[port->slot] = port->record;
	reply.port = backend->ports->layout(port);
	port->opened(port->context, port, &reply);
	/* If the reply could not be sent, the port is being deleted. */
	if (port->connection && port->entry.key && backend->ports->handed_over)
		backend->ports->handed_over(port);
}

/* Making or deleting a port can outlast its process, and the start of the next. */
static bool has_unsettled_port(uid_t uid)
{
	for (uint32_t slot = 0; slot < XROCE_MAX_PORTS; slot++)
		if (slots[slot] && !slots[slot]->entry.key && slots[slot]->record.peer.uid == uid)
			return true;
	return false;
}

/* So that one program's threads do not keep the next program from starting. */
static bool has_room_to_spare(const struct port *port)
{
	uid_t uid = port->record.peer.uid;

	return port->slot < backend->ports->slots / 2 && quota_is_half_free(uid, QUOTA_PORTS) &&
	       quota_is_half_free(uid, QUOTA_LOCKED_MIB) &&
	       quota_is_half_free(uid, QUOTA_CONNECTIONS);
}

static int admit(struct port *port, bool direct, struct xroce_reply *refusal)
{
	uint32_t most = backend->ports->slots;
	uid_t uid = port->record.peer.uid;

	while (port->slot < most && slots[port->slot])
		port->slot++;
	if (port->record.extra && !has_room_to_spare(port))
		return refuse(refusal, EBUSY,
			      "half of the device's ports, or of the user's quota, is in use");
	if (port->slot == most)
		return refuse(refusal, EUSERS,
			      "%s is full: %u processes or lanes have QPs; end some programs",
			      saved->name, most - 1);
	if (!quota_take(uid, QUOTA_PORTS, 1))
		return quota_refuse(refusal, QUOTA_PORTS);

	int error = backend->ports->admit(port, direct, refusal);

	if (error)
		quota_give(uid, QUOTA_PORTS, 1);
	return error;
}

int port_open(const struct connection *connection, uint32_t flags, struct xroce_reply *refusal,
	      void (*opened)(void *context, struct port *port, struct xroce_reply *reply),
	      void *context)
{
	struct port *port = calloc(1, sizeof(*port));

	if (!port)
		return refuse(refusal, ENOMEM, "the daemon is out of memory");
	port->connection = connection;
	port->opened = opened;
	port->context = context;
	port->record.extra = flags & XROCE_PORT_EXTRA;
	if (connection)
		port->record.peer = connection->peer;

	int error = admit(port, flags & XROCE_PORT_DIRECT, refusal);

	if ((error == EDQUOT || error == EUSERS) && has_unsettled_port(port->record.peer.uid))
		error = refusal->error = EAGAIN;
	if (error) {
		free(port);
		return error;
	}
	slots[port->slot] = port;
	job_start(&port->job, build, built);
	return 0;
}

bool process_has_port(uint64_t process)
{
	const struct port *port;

	for (uint32_t slot = 0; (port = port_next(&slot));)
		if (port->record.peer.process == process)
			return true;
	return false;
}

struct port *port_adopt(uint32_t slot)
{
	struct port *port = calloc(1, sizeof(*port));

	if (!port || table_insert(&open_ports, &port->entry, saved->ports[slot].id)) {
		free(port);
		return NULL;
	}
	port->record = saved->ports[slot];
	port->slot = slot;
	slots[slot] = port;
	quota_adopt(port->record.peer.uid, QUOTA_PORTS, 1);
	return port;
}

void port_take_sockets(struct port *port, const int *sockets, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		while (port->fds.count < xroce_socket_fd(i))
			port->fds.fds[port->fds.count++] = -1;
		port->fds.fds[port->fds.count++] = sockets[i];
	}
}

struct port *port_find_orphan(int socket, uid_t uid)
{
	uint64_t cookie;
	socklen_t size = sizeof(cookie);
	struct port *port;

	if (getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &size))
		return NULL;
	/* Root's process may have given up its privilege since. */
	for (uint32_t slot = 0; (port = port_next(&slot));)
		if (port_is_orphan(port) && port->record.socket_cookie == cookie &&
		    (port->record.peer.uid == uid || !port->record.peer.uid ||
		     !backend->serves_everyone))
			return port;
	return NULL;
}
