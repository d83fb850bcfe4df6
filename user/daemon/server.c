/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/backend.h"
#include "daemon/cm/service.h"
#include "daemon/core/listener.h"
#include "daemon/device.h"
#include "daemon/directory.h"
#include "daemon/requests.h"
#include "daemon/served.h"
#include "daemon/session.h"
#include "daemon/socket/handover.h"
#include "daemon/other_users.h"

enum {
	MOST_OTHER_USERS = 128
};

static struct list clients = { &clients, &clients }, stoppers = { &stoppers, &stoppers };
/* Those that have yet to show a pass. */
static struct list other_users = { &other_users, &other_users };
static struct listener listeners[XROCE_MAX_HOSTS * XROCE_MAX_RAILS];

static void serve(struct loop_source *source);

static void forget_client(struct client *client)
{
	loop_remove(&client->source);
	loop_remove(&client->timer);
	list_remove(&client->node);
	free(client);
}

static void close_client(struct client *client, const struct fd_list *strays)
{
	struct connection *connection = client->connection;

	if (client->session)
		session_close(client->session);
	if (client->capturing) {
		backend->stop_capture();
		directories_set_capturing(false);
		device.capturing = false;
		device_announce();
	}
	forget_client(client);
	connection_close_with(connection, strays);
}

/* A client that does not read its replies is dropped rather than waited for. */
static bool send_reply(struct client *client, struct xroce_reply *reply, const struct fd_list *fds)
{
	if (!protocol_answer(client->connection->fd, reply, fds))
		return true;
	close_client(client, NULL);
	return false;
}

void client_reply_late(void *context, struct xroce_reply *reply, const struct fd_list *fds)
{
	struct client *client = context;

	if (send_reply(client, reply, fds))
		loop_on_readable(&client->source, client->connection->fd, serve);
}

static bool admit(struct client *client, const struct xroce_request *request)
{
	if (!client->is_other_user)
		return true;
	if (!other_user_has_pass(request))
		return false;
	list_remove(&client->node);
	list_append(&clients, &client->node);
	return true;
}

static void hand_on(struct call *call)
{
	struct connection *connection = call->client->connection;

	forget_client(call->client);
	if (call->next == HAND_TO_CM)
		cm_service_accept(connection);
	else
		handover_add_standby(connection, &call->request.standby);
}

/* One request at a time, so that a flood takes no more than its turn. */
static void serve(struct loop_source *source)
{
	struct client *client = container_of(source, struct client, source);
	struct connection *connection = client->connection;
	struct call call = { .client = client };
	size_t size = sizeof(call.request);
	int error = connection_receive(connection, &call.request, &size, &call.received);

	if (error == EAGAIN)
		return;
	if (error && error != EMSGSIZE) {
		close_client(client, &call.received);
		return;
	}

	bool is_admitted = admit(client, &call.request);

	if (!is_admitted)
		refuse_other_user(&call.reply);
	else
		request_execute(&call, error ? 0 : size);
	if (call.next == STOP_THE_DAEMON) {
		list_remove(&client->node);
		list_append(&stoppers, &client->node);
		call.next = REPLY_LATER;
	}

	if (call.received.count || !is_admitted) {
		protocol_answer(connection->fd, &call.reply, NULL);
		close_client(client, &call.received);
	} else if (call.next == REPLY_LATER) {
		loop_remove(source);
	} else if (call.next != REPLY_FROM_LOOP && send_reply(client, &call.reply, &call.fds) &&
		   call.next != REPLY_NOW) {
		hand_on(&call);
	}
	fd_list_close(&call.gifts);
}

static void turn_away(struct client *client)
{
	struct xroce_reply reply = { 0 };

	refuse_other_user(&reply);
	if (send_reply(client, &reply, NULL))
		close_client(client, NULL);
}

/*
 * The oldest goes, so that idle connections of other users can neither use up descriptors nor keep
 * others out.
 */
static void make_room_for_other_user(void)
{
	unsigned int count = 0;

	list_for_each(struct client, client, &other_users, node)
		count++;
	if (count == MOST_OTHER_USERS)
		turn_away(list_first(&other_users, struct client, node));
}

void server_add(unsigned int index, int fd)
{
	struct connection *connection = connection_open(fd);
	struct client *client = connection ? calloc(1, sizeof(*client)) : NULL;

	if (!client) {
		if (connection)
			connection_close(connection);
		return;
	}
	connection->peer.device = index;
	client->connection = connection;
	client->is_other_user = is_other_user(connection);
	if (client->is_other_user)
		make_room_for_other_user();
	list_append(client->is_other_user ? &other_users : &clients, &client->node);
	loop_on_readable(&client->source, fd, serve);
	if (client->is_other_user && !other_users_may_have_pass())
		turn_away(client);
}

static void take_client(struct listener *listener, int fd)
{
	server_add(listener - listeners, fd);
}

void server_listen(unsigned int index, int fd)
{
	listener_start(&listeners[index], fd, take_client);
}

bool server_has_clients(void)
{
	return !list_empty(&clients);
}

bool server_is_asked_to_stop(void)
{
	return !list_empty(&stoppers);
}

void server_wind_down(void)
{
	uint64_t deadline = clock_now() + SECOND / 2;
	struct loop_source timeout = { 0 };

	for (unsigned int i = 0; i < served_count; i++)
		listener_stop(&listeners[i]);
	list_for_each(struct client, client, &other_users, node)
		close_client(client, NULL);
	while (!sessions_have_heard() && clock_now() < deadline) {
		loop_on_deadline(&timeout, clock_now() + HEARING_POLL_INTERVAL, loop_remove);
		loop_turn(true);
	}
	loop_remove(&timeout);

	/* Those that are out of the event loop wait for a job. */
	while (!list_empty(&clients)) {
		list_for_each(struct client, client, &clients, node)
			if (client->source.handler)
				close_client(client, NULL);
		if (!list_empty(&clients))
			loop_turn(true);
	}
	list_for_each(struct client, client, &stoppers, node) {
		if (client->session)
			session_close(client->session);
		client->session = NULL;
	}
}

void server_confirm_stop(void)
{
	struct xroce_reply reply = { 0 };

	list_for_each(struct client, client, &stoppers, node)
		protocol_answer(client->connection->fd, &reply, NULL);
}
