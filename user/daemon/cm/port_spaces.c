/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/cm/port_spaces.h"

#include <errno.h>
#include <stdlib.h>

enum {
	FIRST_EPHEMERAL_NUMBER = 32768,
	EPHEMERAL_NUMBERS = 65536 - FIRST_EPHEMERAL_NUMBER,
};

/* The ids that have one service port in one port space. */
struct binding {
	struct table_entry entry;
	struct list ids; /* listeners first */
};

static uint32_t binding_key(uint16_t port_space, uint16_t number)
{
	return (uint32_t)port_space << 16 | number;
}

static struct binding *find_binding(struct cm_agent *agent, uint16_t port_space, uint16_t number)
{
	struct table_entry *entry = table_find(&agent->bindings, binding_key(port_space, number));

	return entry ? container_of(entry, struct binding, entry) : NULL;
}

bool port_space_covers(const struct cm_id *id, const struct xroce_cm_address *address)
{
	if (address_is_wildcard(id->source.gid))
		return !(id->bind_flags & XROCE_CM_ONE_FAMILY) ||
		       gid_is_ipv4(id->source.gid) == gid_is_ipv4(address->gid);
	return address_equals(id->source.gid, address->gid) && id->source.scope == address->scope;
}

static bool conflicts(const struct cm_id *id, struct binding *binding)
{
	list_for_each(struct cm_id, other, &binding->ids, sharer) {
		if (other == id || (id->bind_flags & other->bind_flags & XROCE_CM_REUSE_ADDRESS))
			continue;
		if (port_space_covers(id, &other->source) || port_space_covers(other, &id->source))
			return true;
	}
	return false;
}

static uint16_t unused_service_port(struct cm_agent *agent, uint16_t port_space)
{
	uint32_t start = arc4random();

	for (uint32_t i = 0; i < EPHEMERAL_NUMBERS; i++) {
		uint16_t number = FIRST_EPHEMERAL_NUMBER + (start + i) % EPHEMERAL_NUMBERS;

		if (!find_binding(agent, port_space, number))
			return number;
	}
	return 0;
}

int port_space_bind(struct cm_id *id)
{
	struct cm_agent *agent = id->client->agent;

	if (!id->source.service_port)
		id->source.service_port = unused_service_port(agent, id->port_space);
	if (!id->source.service_port)
		return EADDRNOTAVAIL;
	struct binding *binding = find_binding(agent, id->port_space, id->source.service_port);

	if (binding && conflicts(id, binding))
		return EADDRINUSE;
	if (!binding) {
		binding = malloc(sizeof(*binding));
		if (!binding ||
		    table_insert(&agent->bindings, &binding->entry,
				 binding_key(id->port_space, id->source.service_port))) {
			free(binding);
			return ENOMEM;
		}
		list_init(&binding->ids);
	}
	list_append(&binding->ids, &id->sharer);
	id->binding = binding;
	return 0;
}

void port_space_unbind(struct cm_id *id)
{
	if (!id->binding)
		return;
	list_remove(&id->sharer);
	if (list_empty(&id->binding->ids)) {
		table_remove(&id->client->agent->bindings, &id->binding->entry);
		free(id->binding);
	}
	id->binding = NULL;
}

int port_space_make_exclusive(struct cm_id *id, uint8_t flags)
{
	uint8_t old_flags = id->bind_flags;

	id->bind_flags = flags & ~XROCE_CM_REUSE_ADDRESS;
	if (conflicts(id, id->binding)) {
		id->bind_flags = old_flags;
		return EADDRINUSE;
	}
	list_remove(&id->sharer);
	list_append(id->binding->ids.next, &id->sharer);
	return 0;
}

struct cm_id *port_space_find_listener(struct cm_agent *agent, uint16_t port_space,
				       const struct xroce_cm_address *address)
{
	struct binding *binding = find_binding(agent, port_space, address->service_port);

	if (!binding)
		return NULL;
	list_for_each(struct cm_id, id, &binding->ids, sharer) {
		if (!id->backlog)
			break;
		if (port_space_covers(id, address))
			return id;
	}
	return NULL;
}
