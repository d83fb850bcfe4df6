/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/cm/qp1.h"

#include "base/clock.h"
#include "daemon/cm/agent.h"

static struct link *qp1_link;
static struct loop_source frames, link_timer;
static uint32_t next_psn;

static void expire(struct loop_source *timer);

void cm_agent_set_timer(struct cm_agent *agent)
{
	loop_on_deadline(&agent->timer, cm_deadline(&agent->manager), expire);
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

void cm_qp1_send(void *context, const struct cm_peer *peer, enum cm_attribute attribute,
		 const uint8_t mad[CM_MAD_SIZE])
{
	struct path_options options = { .sl = peer->sl, .traffic_class = peer->traffic_class };
	struct xroce_route route;

	/* A DREQ may come days after the last answer, and the route may have changed. */
	if (route_to(context, peer, attribute == CM_DREQ, &route))
		send_datagram(&route, options, mad, CM_MAD_SIZE);
}

void cm_qp1_send_echo(const struct xroce_route *route, const struct echo *echo, uint32_t size)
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
	cm_qp1_send_echo(&route, &(struct echo){ .id = id, .is_answer = true },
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
		&cm_agents[xroce_position_index(network, xroce_position_of(network, packet->dgid))];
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
	cm_agent_set_timer(agent);
}

static void take_frames(__attribute__((unused)) struct loop_source *source)
{
	link_receive(qp1_link, clock_now(), receive_packet, NULL);
	cm_qp1_flush();
}

void cm_qp1_flush(void)
{
	link_flush(qp1_link, clock_now());
	if (cm_agent_count)
		loop_on_deadline(&link_timer, link_deadline(qp1_link), take_frames);
}

/* The link may hold the answers. */
static void expire(struct loop_source *timer)
{
	struct cm_agent *agent = container_of(timer, struct cm_agent, timer);

	link_receive(qp1_link, clock_now(), receive_packet, NULL);
	cm_expire(&agent->manager, clock_now());
	cm_agent_flush(agent);
}

void cm_agent_flush(struct cm_agent *agent)
{
	cm_qp1_flush();
	cm_agent_set_timer(agent);
}

void cm_qp1_start(struct link *link)
{
	qp1_link = link;
	loop_on_readable(&frames, link->traits.sockets[0], take_frames);
}

void cm_qp1_stop(void)
{
	link_hurry(qp1_link);
	link_flush(qp1_link, clock_now());
	loop_remove(&frames);
	loop_remove(&link_timer);
}
