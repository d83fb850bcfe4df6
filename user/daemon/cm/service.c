/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/cm/service.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/cm/client.h"
#include "daemon/cm/commands.h"
#include "daemon/cm/events.h"
#include "daemon/cm/saved_connections.h"
#include "daemon/cm/qp1.h"

/* How long the clients of a dead daemon get to register their service ports and connections again.
 */
#define RECOVERY_TIME (2 * SECOND)

enum {
	/* Then other clients get their turn. */
	COMMANDS_PER_TURN = 64
};

/* False when the client is finished. */
static bool execute_commands(struct cm_client *client)
{
	for (int i = 0; i < COMMANDS_PER_TURN && !client->broken; i++) {
		struct xroce_cm_command command;
		size_t size = sizeof(command);
		int error = connection_receive(client->connection, &command, &size, NULL);

		/* Exiting with events unread resets the socket once, ahead of the last commands. */
		if (error == ECONNRESET)
			error = connection_receive(client->connection, &command, &size, NULL);
		if (error == EAGAIN)
			break;
		if (error || size != sizeof(command))
			return false;
		cm_client_execute(client, &command);
	}
	return !client->broken;
}

static void serve(struct loop_source *source)
{
	struct cm_client *client = container_of(source, struct cm_client, readable);
	struct cm_agent *agent = client->agent;

	if (!execute_commands(client))
		cm_client_close(client);
	cm_agent_flush(agent);
}

void cm_service_accept(struct connection *connection)
{
	struct cm_client *client = calloc(1, sizeof(*client));

	if (!client) {
		connection_close(connection);
		return;
	}
	client->agent = &cm_agents[connection->peer.device];
	client->connection = connection;
	list_init(&client->ids);
	list_init(&client->unsent_events);
	list_append(&client->agent->clients, &client->node);
	loop_on_readable(&client->readable, connection->fd, serve);
}

static uint32_t random_number(void *context)
{
	(void)context;
	return arc4random();
}

static void dismiss_clients(struct cm_agent *agent, bool may_return)
{
	list_for_each(struct cm_client, client, &agent->clients, node) {
		cm_client_post(
			client, NULL,
			&(struct xroce_cm_event){ .type = XROCE_CM_REMOVED, .status = may_return });
		cm_client_close(client);
	}
}

void cm_service_device_changed(void)
{
	for (struct cm_agent *agent = cm_agents; agent < cm_agents + cm_agent_count; agent++) {
		uint64_t guid;

		guid_from_mac((uint8_t *)&guid, agent->info->mac);
		agent->manager.guid = be64toh(guid);
		if (agent->info->is_unplugged) {
			agent->awaits_clients |= !list_empty(&agent->clients);
			dismiss_clients(agent, true);
			cm_agent_set_timer(agent);
		} else if (agent->awaits_clients) {
			agent->manager.recovering_until = clock_now() + RECOVERY_TIME;
			agent->awaits_clients = false;
		}
	}
	cm_qp1_flush();
}

int cm_service_start(const struct cm_daemon *daemon, const struct xroce_device_info *devices,
		     unsigned int count, struct link *link, bool adopted)
{
	static const struct cm_hooks hooks = { .send = cm_qp1_send,
					       .random = random_number,
					       .admit = cm_admit_request,
					       .notify = cm_notify_owner,
					       .ended = saved_connections_forget,
					       .refused = cm_report_refusal };

	cm_daemon = daemon;
	cm_agents = calloc(count, sizeof(*cm_agents));
	if (!cm_agents)
		return ENOMEM;
	for (cm_agent_count = 0; cm_agent_count < count; cm_agent_count++) {
		struct cm_agent *agent = &cm_agents[cm_agent_count];

		agent->info = &devices[cm_agent_count];
		list_init(&agent->clients);
		cm_init(&agent->manager, &hooks, agent);
		if (adopted)
			agent->manager.recovering_until = clock_now() + RECOVERY_TIME;
	}
	cm_qp1_start(link);
	cm_service_device_changed();
	return saved_connections_start();
}

void cm_service_stop(void)
{
	if (!cm_agent_count)
		return;
	for (struct cm_agent *agent = cm_agents; agent < cm_agents + cm_agent_count; agent++) {
		dismiss_clients(agent, false);
		loop_remove(&agent->timer);
		cm_free(&agent->manager);
	}
	cm_qp1_stop();
	saved_connections_stop();
	cm_agent_count = 0;
}
