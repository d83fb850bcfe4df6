/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/cm/events.h"

#include "daemon/cm/client.h"
#include "daemon/cm/saved_connections.h"
#include "daemon/cm/port_spaces.h"

/* A program takes the annex for its peer's address, so it must be where the packets go. */
static bool addresses_are_true(const struct cm_agent *agent, const struct cm_ip_header *header,
			       const struct cm_peer *peer)
{
	if (cm_is_loopback(agent, header->destination.gid))
		return address_is_loopback(header->source.gid) &&
		       address_equals(peer->local_gid, peer->remote_gid) &&
		       !memcmp(peer->mac, agent->info->mac, sizeof(peer->mac));
	return address_equals(header->source.gid, peer->remote_gid) &&
	       address_equals(header->destination.gid, peer->local_gid);
}

static struct xroce_cm_path path_back(const struct cm_connection *connection,
				      const struct cm_message *request, int gid_index)
{
	struct xroce_cm_path path = request->path;

	if (connection->service == XROCE_CM_UD)
		path = (struct xroce_cm_path){ .mtu = connection->peer.mtu };
	memcpy(path.local_gid, connection->peer.local_gid, GID_SIZE);
	memcpy(path.remote_gid, connection->peer.remote_gid, GID_SIZE);
	path.gid_index = gid_index;
	path.hop_limit = MAX(path.hop_limit, CM_HOP_LIMIT);
	return path;
}

/* It first gives the header's link-local addresses the scope of the GID's interface. */
static struct cm_id *find_listener(struct cm_agent *agent, struct cm_ip_header *header,
				   int gid_index)
{
	uint32_t ifindex = agent->info->gids[gid_index].ifindex;

	if (gid_is_link_local(header->destination.gid))
		header->destination.scope = ifindex;
	if (gid_is_link_local(header->source.gid))
		header->source.scope = ifindex;
	return port_space_find_listener(agent, header->port_space, &header->destination);
}

int cm_admit_request(void *context, struct cm_connection *connection,
		     const struct cm_message *request)
{
	struct xroce_cm_event event = { .type = XROCE_CM_REQUESTED };
	struct cm_agent *agent = context;
	int gid_index = cm_gid_of_peer(agent, &connection->peer);
	struct cm_ip_header header;
	struct cm_id *id;

	if (!cm_split_ip_header(request, &header, &event.offer))
		return CM_REJECT_UNSUPPORTED;
	if (gid_index < 0 || !addresses_are_true(agent, &header, &connection->peer))
		return CM_REJECT_INVALID_GID;
	struct cm_id *listener = find_listener(agent, &header, gid_index);

	if (!listener)
		return list_empty(&agent->clients) ? CM_REJECT_NO_LISTENER : CM_EARLY;
	if (listener->service != connection->service)
		return CM_REJECT_TRANSPORT;
	if (listener->unseen_count >= listener->backlog || cm_id_create(listener->client, &id))
		return CM_BUSY;
	connection->owner = id;
	id->connection = connection;
	id->port_space = header.port_space;
	id->source = event.source = header.destination;
	id->destination = event.destination = header.source;
	id->listener = listener;
	list_append(&listener->unseen, &id->request);
	listener->unseen_count++;

	event.handle = id->handle.key;
	event.listener = listener->handle.key;
	event.identity = connection->identity;
	event.path = path_back(connection, request, gid_index);
	cm_client_post(id->client, id, &event);
	return CM_ADMITTED;
}

void cm_report_refusal(void *context, const struct cm_peer *from, const struct cm_message *request,
		       enum cm_reject_reason reason)
{
	struct xroce_cm_event event = { .type = XROCE_CM_REFUSED,
					.status = reason,
					.path.mtu = from->mtu };
	struct cm_agent *agent = context;
	int gid_index = cm_gid_of_peer(agent, from);
	struct xroce_cm_offer offer;
	struct cm_ip_header header;

	if (gid_index < 0 || !cm_split_ip_header(request, &header, &offer))
		return;
	struct cm_id *listener = find_listener(agent, &header, gid_index);

	if (!listener)
		return;
	event.handle = listener->handle.key;
	memcpy(event.destination.gid, from->remote_gid, GID_SIZE);
	cm_client_post_if_room(listener->client, &event);
}

void cm_notify_owner(void *context, struct cm_connection *connection, enum xroce_cm_event_type type,
		     uint32_t status, const struct xroce_cm_offer *offer)
{
	struct cm_id *id = connection->owner;
	struct xroce_cm_event event = { .type = type,
					.handle = id->handle.key,
					.status = status,
					.identity = connection->identity,
					.path.mtu = connection->mtu };

	(void)context;
	if (offer)
		event.offer = *offer;
	if (type == XROCE_CM_ACCEPTED)
		saved_connections_note(id);
	cm_client_post(id->client, id, &event);
}
