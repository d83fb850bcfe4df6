/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Runs the connection manager on QP 1: its packets, its timer, its start and its end. */
#include "daemon/cm/private.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"

/* How long the clients of a dead daemon get to register their service ports and connections again.
 */
#define RECOVERY_TIME (2 * SECOND)

const struct cm_daemon *cm_daemon;
struct cm_agent *cm_agents;

static unsigned int agent_count; /* 0 once the service has stopped */
static struct link *qp1_link;
static struct watch frames, link_timer;
static uint32_t next_psn;

static void expire(struct watch *timer);

static void set_timer(struct cm_agent *agent)
{
	watch_deadline(&agent->timer, cm_deadline(&agent->manager), expire);
}

int cm_gid_of_peer(const struct cm_agent *agent, const struct cm_peer *peer)
{
	uint8_t type = peer->roce_v1 ? XROCE_GID_ROCE_V1 : XROCE_GID_ROCE_V2;

	for (int i = 0; i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &agent->info->gids[i];

		if (gid->type == type && gid->vlan == peer->vlan &&
		    address_equals(gid->raw, peer->local_gid))
			return i;
	}
	return -1;
}

int cm_gid_of_address(const struct cm_agent *agent, const struct xroce_cm_address *address)
{
	bool scoped = address->scope && gid_is_link_local(address->gid);

	for (int i = 0; i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &agent->info->gids[i];

		if (gid->type == XROCE_GID_ROCE_V2 && address_equals(gid->raw, address->gid) &&
		    (!scoped || gid->ifindex == address->scope))
			return i;
	}
	return -1;
}

uint8_t cm_mtu_of_gid(const struct cm_agent *agent, int gid_index)
{
	return ffs(cm_daemon->gid_active_mtu(agent->info, gid_index) / XROCE_MIN_MTU);
}

/* A private network's packets all stay here. */
static bool is_on_this_host(const struct cm_agent *agent, const struct cm_peer *peer)
{
	return agent->info->network.hosts ||
	       !memcmp(peer->mac, agent->info->mac, sizeof(peer->mac));
}

/* Answers go back the way that the question came, so a flood of them costs no look-ups. */
static bool route_to(const struct cm_agent *agent, const struct cm_peer *peer, bool may_have_moved,
		     struct xroce_route *route)
{
	static const uint8_t no_mac[sizeof(peer->mac)];
	bool has_mac = memcmp(peer->mac, no_mac, sizeof(no_mac)) != 0;
	int gid_index = cm_gid_of_peer(agent, peer);

	if (is_on_this_host(agent, peer))
		gid_index = MAX(gid_index, 0); /* its address may have gone since it connected */
	else if (gid_index < 0)
		return false;
	else if ((!has_mac || may_have_moved) &&
		 !cm_daemon->resolve_route(agent->info, gid_index, peer->remote_gid, route))
		return true;
	/* The route to ourselves has all that is local: source, VLAN and tagging. */
	if ((!has_mac && !is_on_this_host(agent, peer)) ||
	    cm_daemon->resolve_route(agent->info, gid_index, agent->info->gids[gid_index].raw,
				     route))
		return false;
	memcpy(route->sgid, peer->local_gid, GID_SIZE);
	memcpy(route->dgid, peer->remote_gid, GID_SIZE);
	memcpy(route->dmac, peer->mac, sizeof(peer->mac));
	route->vlan = peer->vlan;
	route->tagged |= peer->vlan && agent->info->link == XROCE_LINK_XDP;
	route->local = is_on_this_host(agent, peer);
	return true;
}

/* A message that cannot leave now is as good as lost, and the protocol recovers from that. */
static void send_datagram(const struct xroce_route *route, struct path_options options,
			  const uint8_t *bytes, uint32_t size)
{
	struct iovec payload = { (void *)bytes, size };
	struct path path;

	options.source_port = path_source_port(0, ROCE_CM_QPN, ROCE_CM_QPN);
	qp1_link->traits.kind->make_path(&path, route, &options);
	link_transmit(qp1_link, &(struct tx_packet){
		.headers = { .opcode = ROCE_UD | ROCE_SEND_ONLY,
			     .pkey = ROCE_DEFAULT_PKEY,
			     .dest_qp = ROCE_CM_QPN,
			     .psn = next_psn++ & ROCE_PSN_MASK,
			     .qkey = ROCE_CM_QKEY,
			     .source_qp = ROCE_CM_QPN, },
		.path = &path,
		.payload = &payload,
		.payload_count = 1,
		.length = size,
		.local_qp = ROCE_CM_QPN, });
}

static void send_message(void *context, const struct cm_peer *peer, enum cm_attribute attribute,
			 const uint8_t mad[CM_MAD_SIZE])
{
	struct path_options options = { .sl = peer->sl, .traffic_class = peer->traffic_class };
	struct xroce_route route;

	/* A DREQ may come days after the last answer, and the way may have changed. */
	if (route_to(context, peer, attribute == CM_DREQ, &route))
		send_datagram(&route, options, mad, CM_MAD_SIZE);
}

void cm_service_send_echo(const struct xroce_route *route, const struct echo *echo, uint32_t size)
{
	static uint8_t payload[XROCE_MAX_MTU];

	echo_build(echo, payload);
	send_datagram(route, (struct path_options){ 0 }, payload, size);
	qp1_link->counters->sent_path_tests++;
}

/* Short and alone, so that the way back has no part in what is being tested. */
static void answer_echo(const struct cm_agent *agent, const struct cm_peer *peer, uint64_t id,
			uint32_t size)
{
	struct xroce_route route;

	if (!route_to(agent, peer, false, &route))
		return;
	cm_service_send_echo(&route, &(struct echo){ .id = id, .is_answer = true },
			     MIN(size, ECHO_MAD_SIZE));
	link_flush(qp1_link, clock_now());
}

static void receive_packet(void *context, const struct rx_packet *packet)
{
	const struct headers *headers = &packet->headers;
	struct cm_peer from = { .vlan = packet->stamp.vlan,
				.roce_v1 = packet->network == NETWORK_ROCE_V1,
				.sl = packet->stamp.sl,
				.traffic_class = packet->traffic_class };
	struct xroce_network network = cm_agents->info->network;
	struct cm_agent *agent =
		&cm_agents[xroce_spot_index(network, xroce_spot_of(network, packet->dgid))];
	struct echo echo;

	(void)context;
	/* On sockets, it also gets what is for a number that nobody holds. */
	if (headers->dest_qp != ROCE_CM_QPN) {
		if (!link_pass_on(qp1_link, packet, headers->dest_qp))
			qp1_link->counters->drop_unknown_qp++;
		return;
	}
	if (headers->opcode != (ROCE_UD | ROCE_SEND_ONLY) || headers->qkey != ROCE_CM_QKEY ||
	    gid_is_multicast(packet->sgid) || gid_is_multicast(packet->dgid) ||
	    (packet->source_mac[0] & 1)) {
		agent->manager.counters.cm_drop_malformed++;
		return;
	}
	memcpy(from.local_gid, packet->dgid, GID_SIZE);
	memcpy(from.remote_gid, packet->sgid, GID_SIZE);
	memcpy(from.mac, packet->source_mac, sizeof(from.mac));
	from.mtu = cm_mtu_of_gid(agent, MAX(cm_gid_of_peer(agent, &from), 0));
	if (!echo_parse(&echo, packet->payload, packet->length))
		cm_receive(&agent->manager, &from, packet->payload, packet->length, clock_now());
	else if (echo.is_answer)
		cm_daemon->echo_answered(&echo);
	else
		answer_echo(agent, &from, echo.id, packet->length);
	set_timer(agent);
}

static void take_frames(__attribute__((unused)) struct watch *watch)
{
	link_receive(qp1_link, clock_now(), receive_packet, NULL);
	cm_service_flush();
}

void cm_service_flush(void)
{
	link_flush(qp1_link, clock_now());
	if (agent_count)
		watch_deadline(&link_timer, link_deadline(qp1_link), take_frames);
}

/* The link may hold the answers. */
static void expire(struct watch *timer)
{
	struct cm_agent *agent = container_of(timer, struct cm_agent, timer);

	link_receive(qp1_link, clock_now(), receive_packet, NULL);
	cm_expire(&agent->manager, clock_now());
	cm_agent_flush(agent);
}

void cm_agent_flush(struct cm_agent *agent)
{
	cm_service_flush();
	set_timer(agent);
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
	for (struct cm_agent *agent = cm_agents; agent < cm_agents + agent_count; agent++) {
		uint64_t guid;

		guid_from_mac((uint8_t *)&guid, agent->info->mac);
		agent->manager.guid = be64toh(guid);
		if (agent->info->is_unplugged) {
			agent->awaits_clients |= !list_empty(&agent->clients);
			dismiss_clients(agent, true);
			set_timer(agent);
		} else if (agent->awaits_clients) {
			agent->manager.recovering_until = clock_now() + RECOVERY_TIME;
			agent->awaits_clients = false;
		}
	}
	cm_service_flush();
}

int cm_service_start(const struct cm_daemon *daemon, const struct xroce_device_info *devices,
		     unsigned int count, struct link *link, bool adopted)
{
	static const struct cm_hooks hooks = { .send = send_message,
					       .random = random_number,
					       .admit = cm_admit_request,
					       .notify = cm_notify_owner,
					       .ended = ledger_forget };

	cm_daemon = daemon;
	cm_agents = calloc(count, sizeof(*cm_agents));
	if (!cm_agents)
		return ENOMEM;
	for (agent_count = 0; agent_count < count; agent_count++) {
		struct cm_agent *agent = &cm_agents[agent_count];

		agent->info = &devices[agent_count];
		list_init(&agent->clients);
		cm_init(&agent->manager, &hooks, agent);
		if (adopted)
			agent->manager.recovering_until = clock_now() + RECOVERY_TIME;
	}
	qp1_link = link;
	cm_service_device_changed();
	watch_readable(&frames, link->traits.sockets[0], take_frames);
	return ledger_start();
}

void cm_service_stop(void)
{
	if (!agent_count)
		return;
	for (struct cm_agent *agent = cm_agents; agent < cm_agents + agent_count; agent++) {
		dismiss_clients(agent, false);
		watch_stop(&agent->timer);
		cm_free(&agent->manager);
	}
	link_hurry(qp1_link);
	link_flush(qp1_link, clock_now());
	ledger_stop();
	watch_stop(&frames);
	watch_stop(&link_timer);
	agent_count = 0;
}
