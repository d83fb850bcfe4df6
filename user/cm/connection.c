/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cm/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_DISCONNECTING_ORPHANS = 65536,
	MAX_CLOSED_ORPHANS = 1024,
	MAX_DEFERRED_REQUESTS = 1024,
};

void cm_init(struct cm *cm, const struct cm_hooks *hooks, void *context)
{
	*cm = (struct cm){ .hooks = hooks,
			   .context = context,
			   .disconnecting.limit = MAX_DISCONNECTING_ORPHANS,
			   .closed.limit = MAX_CLOSED_ORPHANS,
			   .deferred.limit = MAX_DEFERRED_REQUESTS };
	for (size_t i = 0; i < ARRAY_SIZE(cm->hash_keys); i++) {
		cm->hash_keys[i] = (uint64_t)hooks->random(context) << 32;
		cm->hash_keys[i] |= hooks->random(context);
	}
	for (size_t i = 0; i < ARRAY_SIZE(cm->timers); i++)
		list_init(&cm->timers[i]);
	list_init(&cm->disconnecting.list);
	list_init(&cm->closed.list);
	list_init(&cm->deferred.list);
}

static void free_orphans(struct cm *cm, struct cm_orphans *orphans)
{
	list_for_each(struct cm_connection, connection, &orphans->list, orphan)
		cm_conn_free(cm, connection);
}

void cm_free(struct cm *cm)
{
	free_orphans(cm, &cm->disconnecting);
	free_orphans(cm, &cm->closed);
	free_orphans(cm, &cm->deferred);
	table_free(&cm->by_local_id);
	table_free(&cm->by_remote_id);
	table_free(&cm->by_remote_qpn);
}

/* Keyed with secrets, so that no peer can choose numbers that share a bucket. */
static uint32_t remote_key(const struct cm *cm, const struct cm_peer *peer, uint32_t number)
{
	uint32_t words[ARRAY_SIZE(cm->hash_keys)] = { number, peer->vlan };
	uint64_t sum = 0;

	memcpy(&words[2], peer->remote_gid, sizeof(peer->remote_gid));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += cm->hash_keys[i] * words[i];
	return sum >> 32;
}

static bool is_with(const struct cm_connection *connection, const struct cm_peer *peer)
{
	return connection->peer.vlan == peer->vlan &&
	       !memcmp(connection->peer.remote_gid, peer->remote_gid, sizeof(peer->remote_gid));
}

struct cm_connection *cm_find_by_local_id(struct cm *cm, const struct cm_peer *peer, uint32_t id)
{
	struct table_entry *entry = table_find(&cm->by_local_id, id);

	if (!entry)
		return NULL;
	struct cm_connection *connection = container_of(entry, struct cm_connection, by_local_id);

	return is_with(connection, peer) ? connection : NULL;
}

struct cm_connection *cm_find_by_remote_id(struct cm *cm, const struct cm_peer *peer, uint32_t id)
{
	struct table_entry *entry = table_find(&cm->by_remote_id, remote_key(cm, peer, id));

	for (; entry; entry = entry->next) {
		struct cm_connection *found =
			container_of(entry, struct cm_connection, by_remote_id);

		if (found->identity.remote_id == id && is_with(found, peer))
			return found;
	}
	return NULL;
}

struct cm_connection *cm_find_by_remote_qpn(struct cm *cm, const struct cm_peer *peer, uint32_t qpn)
{
	struct table_entry *entry = table_find(&cm->by_remote_qpn, remote_key(cm, peer, qpn));

	for (; entry; entry = entry->next) {
		struct cm_connection *found =
			container_of(entry, struct cm_connection, by_remote_qpn);

		if (found->identity.remote_qpn == qpn && is_with(found, peer))
			return found;
	}
	return NULL;
}

/* No chance in it, so that a later manager that repeats a request comes to the same IDs. */
static uint32_t unused_id(struct cm *cm, uint32_t id)
{
	while (!id || table_find(&cm->by_local_id, id))
		id++;
	return id;
}

struct cm_connection *cm_conn_create(struct cm *cm, const struct cm_peer *peer, uint32_t local_id)
{
	struct cm_connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		return NULL;
	connection->identity.local_id = unused_id(cm, local_id ?: cm->hooks->random(cm->context));
	connection->identity.transaction = connection->identity.local_id;
	connection->peer = *peer;
	list_init(&connection->timer);
	list_init(&connection->orphan);
	if (table_insert(&cm->by_local_id, &connection->by_local_id,
			 connection->identity.local_id)) {
		free(connection);
		return NULL;
	}
	return connection;
}

void cm_conn_change_id(struct cm *cm, struct cm_connection *connection)
{
	connection->identity.local_id = unused_id(cm, connection->identity.local_id);
	connection->identity.transaction = connection->identity.local_id;
	table_remove(&cm->by_local_id, &connection->by_local_id);
	/* The removal has made room. */
	(void)table_insert(&cm->by_local_id, &connection->by_local_id,
			   connection->identity.local_id);
}

static void forget_remote_qpn(struct cm *cm, struct cm_connection *connection)
{
	if (connection->has_remote_qpn)
		table_remove(&cm->by_remote_qpn, &connection->by_remote_qpn);
	connection->has_remote_qpn = false;
}

int cm_conn_set_remote(struct cm *cm, struct cm_connection *connection, uint32_t id, uint32_t qpn)
{
	const struct cm_peer *peer = &connection->peer;

	if (qpn &&
	    table_insert(&cm->by_remote_qpn, &connection->by_remote_qpn, remote_key(cm, peer, qpn)))
		return ENOMEM;
	connection->has_remote_qpn = qpn;
	if (table_insert(&cm->by_remote_id, &connection->by_remote_id, remote_key(cm, peer, id))) {
		forget_remote_qpn(cm, connection);
		return ENOMEM;
	}
	connection->has_remote_id = true;
	connection->identity.remote_id = id;
	connection->identity.remote_qpn = qpn;
	return 0;
}

void cm_conn_file(struct cm_connection *connection, struct cm_orphans *orphans)
{
	if (connection->orphanage)
		connection->orphanage->count--;
	list_remove(&connection->orphan);
	connection->orphanage = orphans;
	if (orphans) {
		list_append(&orphans->list, &connection->orphan);
		orphans->count++;
	}
}

static void note_end(struct cm *cm, struct cm_connection *connection)
{
	forget_remote_qpn(cm, connection);
	if (cm->hooks->ended)
		cm->hooks->ended(cm->context, connection);
}

void cm_conn_free(struct cm *cm, struct cm_connection *connection)
{
	note_end(cm, connection);
	if (connection->has_remote_id)
		table_remove(&cm->by_remote_id, &connection->by_remote_id);
	table_remove(&cm->by_local_id, &connection->by_local_id);
	list_remove(&connection->timer);
	cm_conn_file(connection, NULL);
	free(connection);
}

void cm_conn_set_timer(struct cm *cm, struct cm_connection *connection, unsigned int timeout,
		       uint64_t now)
{
	connection->interval = timeout;
	connection->deadline = now + cm_duration(timeout);
	list_remove(&connection->timer);
	list_append(&cm->timers[timeout], &connection->timer);
}

void cm_conn_enter(struct cm_connection *connection, enum cm_state state)
{
	connection->state = state;
	list_remove(&connection->timer);
}

void cm_conn_orphan(struct cm *cm, struct cm_connection *connection, uint64_t now)
{
	struct cm_orphans *orphans = &cm->disconnecting;

	if (connection->state != CM_DREQ_SENT) {
		orphans = &cm->closed;
		connection->state = CM_CLOSED;
		cm_conn_set_timer(cm, connection, CM_LINGER, now);
	}
	cm_conn_file(connection, orphans);
	if (orphans->count > orphans->limit)
		cm_conn_free(cm, list_first(&orphans->list, struct cm_connection, orphan));
}

void cm_conn_end(struct cm *cm, struct cm_connection *connection, enum cm_state state, uint64_t now)
{
	note_end(cm, connection);
	cm_conn_enter(connection, state);
	if (!connection->owner)
		cm_conn_orphan(cm, connection, now);
	else if (state == CM_TIMEWAIT)
		cm_conn_set_timer(cm, connection, MIN(connection->ack_timeout, CM_MAX_TIMEWAIT),
				  now);
}

void cm_conn_notify(struct cm *cm, struct cm_connection *connection, enum xroce_cm_event_type type,
		    uint32_t status, const struct xroce_cm_offer *offer)
{
	if (connection->owner)
		cm->hooks->notify(cm->context, connection, type, status, offer);
}
