/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cm_pair.h"

#include <infiniband/verbs.h>
#include <stdlib.h>

#include "base/gid.h"
#include "seeded.h"

static uint32_t draw(void *context)
{
	struct cm_host *host = context;

	return seeded_next(&host->pair->random_state);
}

uint32_t cm_pair_random(struct cm_pair *pair, uint32_t limit)
{
	return seeded_below(&pair->random_state, limit);
}

static bool chance(struct cm_pair *pair, unsigned int percent)
{
	return cm_pair_random(pair, 100) < percent;
}

static void launch(struct cm_pair *pair, struct cm_host *to, const uint8_t *mad)
{
	if (chance(pair, pair->drop) || pair->flight_count == CM_PAIR_FLIGHTS)
		return;
	struct cm_flight *flight = &pair->flights[pair->flight_count++];

	flight->to = to;
	flight->arrival = pair->now + pair->max_delay * cm_pair_random(pair, 1000) / 1000;
	memcpy(flight->mad, mad, CM_MAD_SIZE);
	/* In the headers, where it matters. The ICRC would stop all but one in 2^32 of these. */
	if (chance(pair, pair->corrupt)) {
		uint32_t bit = cm_pair_random(pair, 8 * 120);

		flight->mad[bit / 8] ^= 1 << bit % 8;
	}
}

static void send_message(void *context, const struct cm_peer *peer, enum cm_attribute attribute,
			 const uint8_t mad[CM_MAD_SIZE])
{
	struct cm_host *host = context;
	struct cm_pair *pair = host->pair;
	struct cm_host *to = host == &pair->a ? &pair->b : &pair->a;

	(void)peer;
	pair->sent[attribute]++;
	memcpy(pair->last_sent[attribute], mad, CM_MAD_SIZE);
	if (pair->drop_next[attribute]) {
		pair->drop_next[attribute]--;
		return;
	}
	launch(pair, to, mad);
	if (chance(pair, pair->duplicate))
		launch(pair, to, mad);
}

static void notify(void *context, struct cm_connection *connection, enum xroce_cm_event_type type,
		   uint32_t status, const struct xroce_cm_offer *offer)
{
	struct cm_end *end = connection->owner;
	size_t count = strlen(end->events);

	(void)context;
	/* The daemon's memory is bounded only if a connection's events are. */
	if (count + 1 == sizeof(end->events))
		abort();
	end->events[count] = "-QAERTDW"[type];
	if (type != XROCE_CM_TIMEWAIT_OVER)
		end->status = status;
	if (offer && type == XROCE_CM_REJECTED)
		end->rejection = *offer;
	else if (offer)
		end->offer = *offer;
}

static int admit(void *context, struct cm_connection *connection, const struct cm_message *request)
{
	struct cm_host *host = context;
	struct cm_ip_header header;
	struct xroce_cm_offer offer;

	if (host->admission != CM_ADMITTED)
		return host->admission;
	if (host->end_count == CM_PAIR_ENDS || !cm_split_ip_header(request, &header, &offer))
		return CM_REJECT_UNSUPPORTED;
	struct cm_end *end = &host->ends[host->end_count++];

	*end = (struct cm_end){ .host = host, .connection = connection };
	connection->owner = end;
	notify(host, connection, XROCE_CM_REQUESTED, 0, &offer);
	return CM_ADMITTED;
}

static void start_host(struct cm_pair *pair, struct cm_host *host, uint8_t number)
{
	static const struct cm_hooks hooks = {
		.send = send_message, .random = draw, .admit = admit, .notify = notify
	};

	host->pair = pair;
	cm_init(&host->cm, &hooks, host);
	host->cm.guid = number;
	host->peer.mtu = IBV_MTU_4096;
	gid_from_ipv4(host->peer.local_gid, (uint8_t[]){ 192, 0, 2, number });
	gid_from_ipv4(host->peer.remote_gid, (uint8_t[]){ 192, 0, 2, 3 - number });
}

struct cm_pair *cm_pair_create(uint32_t seed)
{
	struct cm_pair *pair = malloc(sizeof(*pair));

	if (!pair)
		abort();
	memset(pair, 0, offsetof(struct cm_pair, flights));
	pair->random_state = seed;
	pair->now = SECOND;
	start_host(pair, &pair->a, 2);
	start_host(pair, &pair->b, 1);
	return pair;
}

void cm_pair_destroy(struct cm_pair *pair)
{
	cm_pair_release_all(pair);
	cm_free(&pair->a.cm);
	cm_free(&pair->b.cm);
	free(pair);
}

void cm_host_receive(struct cm_host *host, const uint8_t *mad, size_t size)
{
	cm_receive(&host->cm, &host->peer, mad, size, host->pair->now);
}

static struct cm_flight *next_flight(struct cm_pair *pair)
{
	struct cm_flight *next = NULL;

	for (unsigned int i = 0; i < pair->flight_count; i++)
		if (!next || pair->flights[i].arrival < next->arrival)
			next = &pair->flights[i];
	return next;
}

static void land(struct cm_pair *pair, struct cm_flight *flight)
{
	struct cm_flight landed = *flight;
	struct cm_flight *end = &pair->flights[--pair->flight_count];

	memmove(flight, flight + 1, (end - flight) * sizeof(*flight));
	cm_host_receive(landed.to, landed.mad, CM_MAD_SIZE);
}

void cm_pair_run(struct cm_pair *pair, uint64_t duration)
{
	uint64_t until = duration == NEVER ? NEVER - 1 : pair->now + duration;

	for (;;) {
		struct cm_flight *flight = next_flight(pair);
		uint64_t timer = MIN(cm_deadline(&pair->a.cm), cm_deadline(&pair->b.cm));
		uint64_t next = MIN(timer, flight ? flight->arrival : NEVER);

		if (next > until)
			break;
		pair->now = next;
		if (flight && flight->arrival == next) {
			land(pair, flight);
		} else {
			cm_expire(&pair->a.cm, next);
			cm_expire(&pair->b.cm, next);
		}
	}
	if (duration != NEVER)
		pair->now = until;
}

struct cm_request cm_host_request(const struct cm_host *host, enum xroce_cm_service service,
				  uint32_t qpn)
{
	struct cm_request request = {
		.service = service,
		.peer = host->peer,
		.addresses = { .port_space = CM_PAIR_PORT_SPACE,
			       .destination.service_port = CM_PAIR_PORT },
		.path = { .mtu = IBV_MTU_4096, .hop_limit = 64, .ack_timeout = 17 },
		.offer.qpn = qpn,
	};

	memcpy(request.addresses.source.gid, host->peer.local_gid, GID_SIZE);
	memcpy(request.addresses.destination.gid, host->peer.remote_gid, GID_SIZE);
	memcpy(request.path.local_gid, host->peer.local_gid, GID_SIZE);
	memcpy(request.path.remote_gid, host->peer.remote_gid, GID_SIZE);
	return request;
}

struct cm_end *cm_host_connect(struct cm_host *host, const struct cm_request *request)
{
	if (host->end_count == CM_PAIR_ENDS)
		return NULL;
	struct cm_end *end = &host->ends[host->end_count];

	*end = (struct cm_end){ .host = host };
	if (cm_connect(&host->cm, request, end, host->pair->now, &end->connection))
		return NULL;
	host->end_count++;
	return end;
}

void cm_end_release(struct cm_end *end)
{
	if (end->connection)
		cm_release(&end->host->cm, end->connection, end->host->pair->now);
	end->connection = NULL;
}

void cm_pair_release_all(struct cm_pair *pair)
{
	for (unsigned int i = 0; i < pair->a.end_count; i++)
		cm_end_release(&pair->a.ends[i]);
	for (unsigned int i = 0; i < pair->b.end_count; i++)
		cm_end_release(&pair->b.ends[i]);
}

static bool is_empty(const struct cm *cm)
{
	return !cm->by_local_id.count && !cm->by_remote_id.count && !cm->by_remote_qpn.count &&
	       !cm->closed.count && !cm->deferred.count && !cm->disconnecting.count &&
	       cm_deadline(cm) == NEVER;
}

bool cm_pair_is_empty(const struct cm_pair *pair)
{
	return is_empty(&pair->a.cm) && is_empty(&pair->b.cm);
}
