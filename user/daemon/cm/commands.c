/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/cm/commands.h"

#include <errno.h>
#include <rdma/rdma_cma.h>

#include "base/clock.h"
#include "daemon/cm/client.h"
#include "daemon/cm/saved_connections.h"
#include "daemon/cm/port_spaces.h"
#include "daemon/cm/privilege.h"

struct call {
	struct cm_agent *agent;
	struct cm_client *client;
	struct cm_id *id; /* or NULL */
	const struct xroce_cm_command *command;
	struct xroce_cm_event reply;
};

/* The socket priority that Linux gives a type of service. */
static uint8_t priority_of(uint8_t traffic_class)
{
	static const uint8_t priorities[] = { 0, 2, 6, 4 };

	return priorities[traffic_class >> 3 & 3];
}

static void describe_local_end(struct call *call, int gid_index)
{
	struct xroce_cm_path *path = &call->reply.path;
	const struct xroce_gid *gid = &call->agent->info->gids[gid_index];

	memcpy(path->local_gid, gid->raw, GID_SIZE);
	path->gid_index = gid_index;
	path->hop_limit = CM_HOP_LIMIT;
	path->mtu = cm_mtu_of_gid(call->agent, gid_index);
	path->traffic_class = call->command->path.traffic_class;
	path->sl = cm_daemon->gid_priority_to_sl(call->agent->info, gid_index,
						 priority_of(path->traffic_class));
	memcpy(call->reply.source.gid, gid->raw, GID_SIZE);
	call->reply.source.scope = gid_is_link_local(gid->raw) ? gid->ifindex : 0;
}

static int bind_id(struct call *call)
{
	const struct xroce_cm_command *command = call->command;
	uint16_t space = command->port_space;
	struct cm_id *id;

	if (space != RDMA_PS_TCP && space != RDMA_PS_UDP && space != RDMA_PS_IB &&
	    space != RDMA_PS_IPOIB)
		return EPROTONOSUPPORT;
	if (address_names_no_device(command->source.gid, call->agent->info->position.host)) {
		memcpy(call->reply.source.gid, command->source.gid, GID_SIZE);
	} else {
		int gid_index = cm_gid_of_address(call->agent, &command->source);

		if (gid_index < 0)
			return EADDRNOTAVAIL;
		describe_local_end(call, gid_index);
	}
	int error = privilege_check(call->client, command->source.service_port,
				    &call->reply.destination)
			    ?: cm_id_create(call->client, &id);

	if (error)
		return error;
	id->source = call->reply.source;
	id->source.service_port = command->source.service_port;
	id->port_space = space;
	id->bind_flags = command->flags;
	error = port_space_bind(id);
	if (error) {
		cm_id_destroy(id);
		return error;
	}
	call->reply.handle = id->handle.key;
	call->reply.source = id->source;
	return 0;
}

static int start_listening(struct call *call)
{
	struct cm_id *id = call->id;
	uint16_t backlog = call->command->backlog;

	if (!id || !id->binding || id->connection)
		return EINVAL;
	int error = port_space_make_exclusive(id, call->command->flags);

	if (error)
		return error;
	id->backlog = backlog && backlog < XROCE_CM_MAX_BACKLOG ? backlog : XROCE_CM_MAX_BACKLOG;
	id->service = call->command->service;
	cm_listener_added(&call->agent->manager, clock_now());
	return 0;
}

static int choose_gid(const struct cm_agent *agent, const struct xroce_cm_command *command,
		      int *gid_index)
{
	const struct xroce_cm_address *destination = &command->destination;
	bool any_source = address_is_wildcard(command->source.gid);
	uint32_t chosen = 0;
	int error = 0;

	*gid_index = cm_gid_of_address(agent, any_source ? destination : &command->source);
	if (*gid_index >= 0)
		return 0;
	if (!any_source)
		return ENODEV;
	error = cm_daemon->resolve_source(agent->info, destination->gid, destination->scope,
					  &chosen);
	*gid_index = chosen;
	return error;
}

static int resolve(struct call *call)
{
	const struct xroce_cm_command *command = call->command;
	const uint8_t *destination = command->destination.gid;
	struct xroce_route route;
	int gid_index = 0;

	/* A loopback address is no GID, so the packets go from GID 0 to itself. */
	if (cm_is_loopback(call->agent, destination)) {
		describe_local_end(call, 0);
		memcpy(call->reply.path.remote_gid, call->reply.path.local_gid, GID_SIZE);
		call->reply.source = (struct xroce_cm_address){ 0 };
		memcpy(call->reply.source.gid, destination, GID_SIZE);
		return 0;
	}
	int error = choose_gid(call->agent, command, &gid_index);

	if (error)
		return error;
	describe_local_end(call, gid_index);
	memcpy(call->reply.path.remote_gid, destination, GID_SIZE);
	return gid_is_multicast(destination)
		       ? 0
		       : cm_daemon->resolve_route(call->agent->info, gid_index, destination,
						  &route);
}

static int peer_of_path(const struct cm_agent *agent, const struct xroce_cm_path *path,
			struct cm_peer *peer)
{
	if (path->gid_index >= XROCE_MAX_GIDS || path->sl > XROCE_MAX_SL ||
	    gid_is_multicast(path->remote_gid) ||
	    gid_is_ipv4(path->local_gid) != gid_is_ipv4(path->remote_gid))
		return EINVAL;
	const struct xroce_gid *gid = &agent->info->gids[path->gid_index];

	if (gid->type == XROCE_GID_UNUSED || !address_equals(gid->raw, path->local_gid))
		return EADDRNOTAVAIL;
	*peer = (struct cm_peer){ .vlan = gid->vlan,
				  .roce_v1 = gid->type == XROCE_GID_ROCE_V1,
				  .mtu = cm_mtu_of_gid(agent, path->gid_index),
				  .sl = path->sl,
				  .traffic_class = path->traffic_class };
	memcpy(peer->local_gid, path->local_gid, GID_SIZE);
	memcpy(peer->remote_gid, path->remote_gid, GID_SIZE);
	return 0;
}

/* A peer that is offered a QP ends that QP's present connection, which may be another user's. */
static bool may_offer(const struct call *call, uint32_t qpn)
{
	uid_t uid = call->client->connection->peer.uid;
	bool serves_one_user = call->agent->info->link == XROCE_LINK_SOCKET;

	return serves_one_user || !uid || !qpn || cm_daemon->qpn_belongs_to(qpn, uid);
}

static int connect_id(struct call *call)
{
	const struct xroce_cm_command *command = call->command;
	struct cm_request request = { .service = command->service,
				      .local_id = command->identity.local_id,
				      .path = command->path,
				      .offer = command->offer };
	struct xroce_cm_address *source = &request.addresses.source;
	struct cm_id *id = call->id;

	if (!id || !id->binding || id->backlog || id->connection || command->service > XROCE_CM_UD)
		return EINVAL;
	int error = peer_of_path(call->agent, &command->path, &request.peer);

	if (error)
		return error;
	if (command->service != XROCE_CM_UD && !may_offer(call, command->offer.qpn))
		return EPERM;
	describe_local_end(call, command->path.gid_index);
	*source = call->reply.source;
	if (cm_is_loopback(call->agent, command->destination.gid) &&
	    address_equals(request.peer.local_gid, request.peer.remote_gid))
		*source = cm_is_loopback(call->agent, id->source.gid) ? id->source
								      : command->destination;
	else if (!address_equals(command->destination.gid, request.peer.remote_gid))
		return EINVAL;
	else if (!port_space_covers(id, source))
		return EADDRNOTAVAIL;
	source->service_port = id->source.service_port;
	request.addresses.port_space = id->port_space;
	request.addresses.destination = command->destination;
	error = cm_connect(&call->agent->manager, &request, id, clock_now(), &id->connection);
	if (!error)
		id->destination = command->destination;
	return error;
}

static int accept_request(struct call *call)
{
	if (!call->id || !call->id->connection)
		return EINVAL;
	if (!may_offer(call, call->command->offer.qpn))
		return EPERM;
	int error = cm_accept(&call->agent->manager, call->id->connection, &call->command->offer,
			      clock_now());

	saved_connections_note(call->id);
	return error;
}

static int restore(struct call *call)
{
	const struct xroce_cm_command *command = call->command;
	struct cm_id *id = call->id;
	struct cm_peer peer;

	if ((id && (id->connection || id->backlog)) || command->service > XROCE_CM_UD)
		return EINVAL;
	if (!may_offer(call, command->identity.local_qpn))
		return EPERM;
	int error = peer_of_path(call->agent, &command->path, &peer);

	if (!error && !id)
		error = cm_id_create(call->client, &id);
	if (error)
		return error;
	error = cm_restore(&call->agent->manager, &peer, &command->identity, command->service,
			   command->stage, id, &id->connection);
	if (error) {
		if (id != call->id)
			cm_id_destroy(id);
		return error;
	}
	/* Without a port, these only show in reports. */
	if (!id->binding) {
		id->source = command->source;
		id->port_space = command->port_space;
	}
	id->destination = command->destination;
	saved_connections_note(id);
	call->reply.handle = id->handle.key;
	return 0;
}

static int unbind(struct call *call)
{
	if (!call->id)
		return EINVAL;
	cm_id_destroy(call->id);
	return 0;
}

static int (*const calls[XROCE_CM_FIRST_WITHOUT_REPLY])(struct call *call) = {
	[XROCE_CM_BIND] = bind_id,	    [XROCE_CM_LISTEN] = start_listening,
	[XROCE_CM_RESOLVE] = resolve,	    [XROCE_CM_CONNECT] = connect_id,
	[XROCE_CM_ACCEPT] = accept_request, [XROCE_CM_RESTORE] = restore,
	[XROCE_CM_UNBIND] = unbind,
};

static void execute_without_reply(struct cm_id *id, const struct xroce_cm_command *command)
{
	struct cm *manager = &id->client->agent->manager;
	bool vendor = command->reason == CM_REJECT_VENDOR_OPTION;

	if (command->op == XROCE_CM_DESTROY)
		cm_id_destroy(id);
	else if (!id->connection)
		return;
	else if (command->op == XROCE_CM_TAKE)
		cm_id_leave_backlog(id);
	else if (command->op == XROCE_CM_REJECT)
		cm_reject(manager, id->connection,
			  vendor ? CM_REJECT_VENDOR_OPTION : CM_REJECT_CONSUMER, &command->offer,
			  clock_now());
	else if (command->op == XROCE_CM_ESTABLISH)
		cm_establish(manager, id->connection);
	else if (command->op == XROCE_CM_DISCONNECT)
		cm_disconnect(manager, id->connection, clock_now());
}

void cm_client_execute(struct cm_client *client, const struct xroce_cm_command *command)
{
	struct call call = { .agent = client->agent,
			     .client = client,
			     .id = cm_id_find(client, command->handle),
			     .command = command,
			     .reply.type = XROCE_CM_REPLY };

	if (command->op < ARRAY_SIZE(calls)) {
		call.reply.status = calls[command->op](&call);
		cm_client_post(client, NULL, &call.reply);
	} else if (call.id) {
		execute_without_reply(call.id, command);
	}
}
