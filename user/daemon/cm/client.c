/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A process's socket and its ids. Events wait here while the socket is full. That takes bounded
 * memory: ids are under a quota, each has only a few events in its life, and they go when it does.
 */
#include "daemon/cm/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "daemon/cm/saved_connections.h"
#include "daemon/cm/port_spaces.h"
#include "daemon/core/quota.h"

struct unsent_event {
	struct list of_client;
	struct list of_id;
	struct xroce_cm_event event;
};

static void free_unsent(struct unsent_event *unsent)
{
	list_remove(&unsent->of_client);
	list_remove(&unsent->of_id);
	free(unsent);
}

struct cm_id *cm_id_find(struct cm_client *client, uint32_t handle)
{
	struct table_entry *entry = table_find(&client->handles, handle);

	return entry ? container_of(entry, struct cm_id, handle) : NULL;
}

int cm_id_create(struct cm_client *client, struct cm_id **id)
{
	uid_t uid = client->connection->peer.uid;

	if (!quota_take(uid, QUOTA_CM_IDS, 1))
		return EDQUOT;
	struct cm_id *created = calloc(1, sizeof(*created));

	do
		client->last_handle++;
	while (!client->last_handle || cm_id_find(client, client->last_handle));
	if (!created || table_insert(&client->handles, &created->handle, client->last_handle)) {
		free(created);
		quota_give(uid, QUOTA_CM_IDS, 1);
		return ENOMEM;
	}
	created->client = client;
	list_init(&created->unsent_events);
	list_init(&created->unseen);
	list_append(&client->ids, &created->sibling);
	*id = created;
	return 0;
}

void cm_id_leave_backlog(struct cm_id *id)
{
	if (!id->listener)
		return;
	list_remove(&id->request);
	id->listener->unseen_count--;
	id->listener = NULL;
}

void cm_id_destroy(struct cm_id *id)
{
	struct cm_client *client = id->client;

	if (id->connection) {
		saved_connections_note_release(id->connection);
		cm_release(&client->agent->manager, id->connection, clock_now());
	}
	/* The process destroys these as it finds their listener gone. */
	list_for_each(struct cm_id, request, &id->unseen, request)
		cm_id_leave_backlog(request);
	list_for_each(struct unsent_event, unsent, &id->unsent_events, of_id)
		free_unsent(unsent);
	cm_id_leave_backlog(id);
	port_space_unbind(id);
	list_remove(&id->sibling);
	table_remove(&client->handles, &id->handle);
	quota_give(client->connection->peer.uid, QUOTA_CM_IDS, 1);
	free(id);
}

void cm_client_close(struct cm_client *client)
{
	/* Destroying one id makes no event for another, so nothing is posted from here on. */
	list_for_each(struct cm_id, id, &client->ids, sibling)
		cm_id_destroy(id);
	list_for_each(struct unsent_event, unsent, &client->unsent_events, of_client)
		free_unsent(unsent);
	loop_remove(&client->readable);
	loop_remove(&client->writable);
	connection_close(client->connection);
	table_free(&client->handles);
	list_remove(&client->node);
	free(client);
}

/* The shutdown makes the socket readable, and its handler closes it. */
static void abandon(struct cm_client *client)
{
	client->broken = true;
	shutdown(client->connection->fd, SHUT_RDWR);
}

/* False if the event must wait. A client that has hung up may still have commands to be read. */
static bool try_send(struct cm_client *client, const struct xroce_cm_event *event)
{
	int error = protocol_send(client->connection->fd, event, sizeof(*event), NULL);

	if (error && error != EAGAIN && error != EPIPE && error != ECONNRESET)
		abandon(client);
	return error != EAGAIN;
}

static void send_unsent(struct loop_source *source)
{
	struct cm_client *client = container_of(source, struct cm_client, writable);

	list_for_each(struct unsent_event, unsent, &client->unsent_events, of_client) {
		if (!try_send(client, &unsent->event))
			return;
		if (unsent->event.type == XROCE_CM_REPLY)
			client->reply_unsent = false;
		free_unsent(unsent);
	}
	loop_remove(source);
}

/* A unix socket is writable until it is a quarter full, so the rest stays free for other events. */
void cm_client_post_if_room(struct cm_client *client, const struct xroce_cm_event *event)
{
	struct pollfd writable = { .fd = client->connection->fd, .events = POLLOUT };

	if (list_empty(&client->unsent_events) && poll(&writable, 1, 0) == 1)
		try_send(client, event);
}

void cm_client_post(struct cm_client *client, struct cm_id *id, const struct xroce_cm_event *event)
{
	if (list_empty(&client->unsent_events) && try_send(client, event))
		return;
	/* One call at a time, or replies would pile up without limit. */
	struct unsent_event *unsent = id || !client->reply_unsent ? malloc(sizeof(*unsent)) : NULL;

	if (!unsent) {
		abandon(client);
		return;
	}
	if (list_empty(&client->unsent_events))
		loop_on_writable(&client->writable, client->connection->fd, send_unsent);
	unsent->event = *event;
	list_append(&client->unsent_events, &unsent->of_client);
	list_init(&unsent->of_id);
	if (id)
		list_append(&id->unsent_events, &unsent->of_id);
	else
		client->reply_unsent = true;
}
