/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who has which port. These are rdma_cm's own port spaces, apart from those of TCP and UDP. */
#include "daemon/cm/service.h"

#include <errno.h>
#include <stdlib.h>

enum {
	FIRST_UNPRIVILEGED_PORT = 1024,
	FIRST_EPHEMERAL_PORT = 32768,
	EPHEMERAL_PORTS = 65536 - FIRST_EPHEMERAL_PORT,
};

struct cm_port {
	struct table_entry entry;
	struct list ids; /* listeners first */
};

static struct table ports;

static uint32_t port_key(uint16_t port_space, uint16_t number)
{
	return (uint32_t)port_space << 16 | number;
}

static struct cm_port *find_port(uint16_t port_space, uint16_t number)
{
	struct table_entry *entry = table_find(&ports, port_key(port_space, number));

	return entry ? container_of(entry, struct cm_port, entry) : NULL;
}

bool cm_port_covers(const struct cm_id *id, const struct xroce_cm_address *address)
{
	if (address_is_wildcard(id->source.gid))
		return !(id->bind_flags & XROCE_CM_ONE_FAMILY) ||
		       gid_is_ipv4(id->source.gid) == gid_is_ipv4(address->gid);
	return address_equals(id->source.gid, address->gid) && id->source.scope == address->scope;
}

static bool conflicts(const struct cm_id *id, struct cm_port *port)
{
	list_for_each(struct cm_id, other, &port->ids, sharer) {
		if (other == id || (id->bind_flags & other->bind_flags & XROCE_CM_REUSE_ADDRESS))
			continue;
		if (cm_port_covers(id, &other->source) || cm_port_covers(other, &id->source))
			return true;
	}
	return false;
}

static uint16_t unused_port(uint16_t port_space)
{
	uint32_t start = arc4random();

	for (uint32_t i = 0; i < EPHEMERAL_PORTS; i++) {
		uint16_t number = FIRST_EPHEMERAL_PORT + (start + i) % EPHEMERAL_PORTS;

		if (!find_port(port_space, number))
			return number;
	}
	return 0;
}

int cm_port_bind(struct cm_id *id)
{
	if (!id->source.port)
		id->source.port = unused_port(id->port_space);
	if (!id->source.port)
		return EADDRNOTAVAIL;
	if (id->source.port < FIRST_UNPRIVILEGED_PORT && id->client->connection->peer.uid)
		return EACCES;
	struct cm_port *port = find_port(id->port_space, id->source.port);

	if (port && conflicts(id, port))
		return EADDRINUSE;
	if (!port) {
		port = malloc(sizeof(*port));
		if (!port ||
		    table_insert(&ports, &port->entry, port_key(id->port_space, id->source.port))) {
			free(port);
			return ENOMEM;
		}
		list_init(&port->ids);
	}
	list_append(&port->ids, &id->sharer);
	id->port = port;
	return 0;
}

void cm_port_unbind(struct cm_id *id)
{
	if (!id->port)
		return;
	list_remove(&id->sharer);
	if (list_empty(&id->port->ids)) {
		table_remove(&ports, &id->port->entry);
		free(id->port);
	}
	id->port = NULL;
}

int cm_port_make_exclusive(struct cm_id *id, uint8_t flags)
{
	uint8_t old_flags = id->bind_flags;

	id->bind_flags = flags & ~XROCE_CM_REUSE_ADDRESS;
	if (conflicts(id, id->port)) {
		id->bind_flags = old_flags;
		return EADDRINUSE;
	}
	list_remove(&id->sharer);
	list_append(id->port->ids.next, &id->sharer);
	return 0;
}

struct cm_id *cm_port_find_listener(uint16_t port_space, const struct xroce_cm_address *address)
{
	struct cm_port *port = find_port(port_space, address->port);

	if (!port)
		return NULL;
	list_for_each(struct cm_id, id, &port->ids, sharer) {
		if (!id->backlog)
			break;
		if (cm_port_covers(id, address))
			return id;
	}
	return NULL;
}
