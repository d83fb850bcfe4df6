/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A process registers its connections again with the next daemon, unless it has ended or destroyed
 * their ids. Their peers would wait for ever, so each daemon saves its connections for the next.
 */
#include "daemon/cm/saved_connections.h"

#include <errno.h>

#include "base/clock.h"
#include "daemon/cm/qp1.h"

#define LOOK_INTERVAL (SECOND / 2)

enum {
	MOST_ENTRIES = 16384,
	/* In place of a process. */
	UNUSED = 0,
	RELEASED = 1
};

struct entry {
	uint64_t process; /* written last, since the daemon may die at any time */
	struct cm_peer peer;
	struct xroce_cm_identity identity;
};

static struct {
	uint32_t count; /* that have ever been used */
	struct entry entries[MOST_ENTRIES];
} * saved_connections;

/* One for each entry. */
static struct handle {
	struct table_entry by_local_id;
	struct list node; /* among the unused or the unclaimed */
} handles[MOST_ENTRIES];

static struct table by_local_id;
static struct list unused = { &unused, &unused };
/* An earlier daemon's, which nobody has registered with this one. */
static struct list unclaimed = { &unclaimed, &unclaimed };
static struct loop_source next_look;

static struct entry *entry_of(const struct handle *handle)
{
	return &saved_connections->entries[handle - handles];
}

static struct handle *find(uint32_t local_id)
{
	struct table_entry *found = table_find(&by_local_id, local_id);

	return found ? container_of(found, struct handle, by_local_id) : NULL;
}

static struct handle *add(const struct cm_connection *connection)
{
	if (list_empty(&unused) && saved_connections->count < MOST_ENTRIES)
		list_append(&unused, &handles[saved_connections->count++].node);
	if (list_empty(&unused))
		return NULL;

	struct handle *handle = list_first(&unused, struct handle, node);

	if (table_insert(&by_local_id, &handle->by_local_id, connection->identity.local_id))
		return NULL;
	entry_of(handle)->peer = connection->peer;
	entry_of(handle)->identity = connection->identity;
	return handle;
}

static void erase(struct handle *handle)
{
	entry_of(handle)->process = UNUSED;
	table_remove(&by_local_id, &handle->by_local_id);
	list_remove(&handle->node);
	list_append(&unused, &handle->node);
}

void saved_connections_note(const struct cm_id *id)
{
	const struct cm_connection *connection = id->connection;
	uint64_t process = id->client->connection->peer.process;

	/* Only its port would show that the process lives. */
	if (!saved_connections || !cm_daemon->process_has_port(process) ||
	    (connection->state != CM_REP_SENT && connection->state != CM_REP_RECEIVED &&
	     connection->state != CM_ESTABLISHED))
		return;

	struct handle *handle = find(connection->identity.local_id) ?: add(connection);

	if (!handle)
		return;
	list_remove(&handle->node);
	__atomic_store_n(&entry_of(handle)->process, process, __ATOMIC_RELEASE);
}

void saved_connections_note_release(const struct cm_connection *connection)
{
	struct handle *handle = find(connection->identity.local_id);

	if (handle)
		entry_of(handle)->process = RELEASED;
}

void saved_connections_forget(__attribute__((unused)) void *context,
			      const struct cm_connection *connection)
{
	struct handle *handle = find(connection->identity.local_id);

	if (handle)
		erase(handle);
}

static void disconnect(struct handle *handle)
{
	struct entry *entry = entry_of(handle);
	struct cm_connection *connection;

	list_remove(&handle->node);
	entry->process = RELEASED;
	if (cm_restore(&cm_agents->manager, &entry->peer, &entry->identity, XROCE_CM_RC,
		       XROCE_CM_STAGE_ESTABLISHED, NULL, &connection))
		erase(handle);
	else
		cm_release(&cm_agents->manager, connection, clock_now());
}

static void disconnect_ownerless(struct loop_source *source)
{
	list_for_each(struct handle, handle, &unclaimed, node)
		if (!cm_daemon->process_has_port(entry_of(handle)->process))
			disconnect(handle);
	cm_agent_flush(cm_agents);
	loop_on_deadline(source, list_empty(&unclaimed) ? NEVER : clock_now() + LOOK_INTERVAL,
			 disconnect_ownerless);
}

int saved_connections_start(void)
{
	if (!cm_agents->info->automatic)
		return 0;
	saved_connections = cm_daemon->map_saved_connections(sizeof(*saved_connections));
	if (!saved_connections)
		return errno;
	for (struct handle *handle = handles; handle < handles + saved_connections->count;
	     handle++) {
		const struct entry *entry = entry_of(handle);

		list_append(entry->process == UNUSED ? &unused : &unclaimed, &handle->node);
		if (entry->process != UNUSED &&
		    table_insert(&by_local_id, &handle->by_local_id, entry->identity.local_id))
			return ENOMEM;
	}
	disconnect_ownerless(&next_look);
	return 0;
}

void saved_connections_stop(void)
{
	loop_remove(&next_look);
}
