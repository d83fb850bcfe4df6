/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From a destination address to a device, a source and a path. */
#include "rdmacm/private.h"

#include "base/clock.h"
#include "protocol/network.h"
#include "verbs/description.h"
#include "verbs/objects.h"
#include "xroce/roce.h"

/* For a caller that gives no timeout. The kernel stops asking for a neighbour sooner. */
#define DEFAULT_PATIENCE (10 * SECOND)

enum {
	/* As in Linux: 0.5 s. */
	DEFAULT_ACK_TIMEOUT = 17,
	SELECT_EXACTLY = 2,
};

static struct list resolving = { &resolving, &resolving };

void cma_forget_neighbours(void)
{
	list_init(&resolving);
}

static int ask(const struct cma_id *id, struct cma_device *device, struct xroce_cm_event *reply)
{
	struct xroce_cm_command command = { .op = XROCE_CM_RESOLVE,
					    .source = id->source,
					    .destination = id->destination,
					    .path.traffic_class = id->traffic_class };

	return cma_call(device, NULL, &command, reply);
}

/* Gives the device that the way leads through, or NULL with the most telling refusal. */
static struct cma_device *find_way(const struct cma_id *id, struct xroce_cm_event *reply,
				   int *error)
{
	*error = ENODEV;
	cma_for_each_device(device) {
		if (id->device && id->device != device)
			continue;
		int answer = ask(id, device, reply);

		if (answer != ENODEV)
			*error = answer;
		if (!answer || answer == EAGAIN)
			return device;
	}
	return NULL;
}

/* Narrows an unbound id, or one that is bound on every device, to this device and source. */
static int settle_on(struct cma_id *id, struct cma_device *device, struct xroce_cm_address source)
{
	struct xroce_cm_event reply;
	int error = 0;

	cma_release_claims(id, device);
	source.service_port = id->source.service_port;
	if (address_is_wildcard(id->source.gid))
		id->source = source;
	if (list_empty(&id->claims)) {
		struct cma_claim *claim = cma_claim_add(id, device);

		error = claim ? cma_claim_bind(claim, &reply) : ENOMEM;
	}
	if (error) {
		cma_release_claims(id, NULL);
		return refuse(error, "cannot bind a port: %s", strerror(error));
	}
	id->has_port = true;
	cma_id_set_device(id, device);
	return 0;
}

static int conclude(struct cma_id *id, int error)
{
	if (!error) {
		id->state = CMA_ADDRESS_RESOLVED;
		return cma_post(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	}
	log_debug("%s", error == ENODEV ? "the route to the peer is through no xroce device"
					: strerror(error));
	id->state = id->has_port ? CMA_BOUND : CMA_IDLE;
	return cma_post(id, RDMA_CM_EVENT_ADDR_ERROR, -error);
}

uint64_t cma_poll_neighbours(uint64_t now)
{
	uint64_t next = NEVER;

	list_for_each(struct cma_id, id, &resolving, waiting) {
		struct xroce_cm_event reply;
		int error = ask(id, id->device, &reply);
		uint64_t waited = stopwatch_read(&id->resolving);

		if (error == EAGAIN && waited < id->patience) {
			next = MIN(next, now + id->patience - waited);
			continue;
		}
		list_remove(&id->waiting);
		if (id->state == CMA_RESOLVING)
			conclude(id, error == EAGAIN ? ETIMEDOUT : error);
	}
	return next;
}

/* As with sockets, the wildcard as a destination means this host. */
static void replace_wildcard(struct cma_id *id, uint8_t *destination)
{
	if (!address_is_wildcard(id->source.gid))
		memcpy(destination, id->source.gid, GID_SIZE);
	else if (gid_is_ipv4(destination) && private_network.host)
		network_gid(destination, (struct xroce_position){ private_network.host, 0 });
	else if (gid_is_ipv4(destination))
		gid_from_ipv4(destination, &(__be32){ htonl(INADDR_LOOPBACK) });
	else
		memcpy(destination, &in6addr_loopback, GID_SIZE);
}

static int set_ends(struct cma_id *id, const struct sockaddr *source,
		    const struct sockaddr *destination)
{
	struct xroce_cm_address parsed;
	int error = cma_check_state(id, CMA_IN(IDLE) | CMA_IN(BOUND));

	if (!error)
		error = cma_parse_address(destination, &parsed);
	if (error)
		return error;
	if (id->state == CMA_IDLE) {
		id->source = (struct xroce_cm_address){ 0 };
		error = source && source->sa_family ? cma_bind(id, source) : 0;
		if (error)
			return error;
	}
	if (id->has_port && id->public.route.addr.src_addr.sa_family != destination->sa_family)
		return refuse(EINVAL, "the source and the destination are of different families");
	if (address_is_wildcard(parsed.gid))
		replace_wildcard(id, parsed.gid);
	id->destination = parsed;
	return 0;
}

static int resolve_address(struct cma_id *id, const struct sockaddr *source,
			   const struct sockaddr *destination, int timeout_ms)
{
	uint64_t patience = timeout_ms > 0 ? timeout_ms * MILLISECOND : DEFAULT_PATIENCE;
	struct xroce_cm_event reply;
	int answer, error = set_ends(id, source, destination);

	if (error)
		return error;
	struct cma_device *device = find_way(id, &reply, &answer);

	if (answer == ENODEV && !id->device && !cma_scan())
		device = find_way(id, &reply, &answer);
	if (id->state == CMA_CLOSED)
		return ENODEV;
	if (!device)
		return conclude(id, answer);
	error = settle_on(id, device, reply.source);
	if (error)
		return error;
	id->path = reply.path;
	cma_publish_addresses(id, destination->sa_family);
	if (!answer)
		return conclude(id, 0);
	id->state = CMA_RESOLVING;
	id->patience = patience;
	id->resolving = stopwatch_start();
	list_append(&resolving, &id->waiting);
	cma_wake();
	return 0;
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		      int timeout_ms)
{
	VERB(rdma_resolve_addr, id, src_addr, dst_addr, timeout_ms);
	if (cma_try_call(id, CALL_rdma_resolve_addr, dst_addr))
		return -1;
	cma_lock();
	int error = resolve_address(cma_id_of(id), src_addr, dst_addr, timeout_ms);

	return cma_unlock_and_complete(cma_id_of(id), error);
}

void cma_publish_path(struct cma_id *id)
{
	const struct xroce_cm_path *path = &id->path;

	id->path_record = (struct ibv_sa_path_rec){
		.flow_label = htonl(path->flow_label),
		.hop_limit = path->hop_limit,
		.traffic_class = path->traffic_class,
		.reversible = 1,
		.numb_path = 1,
		.pkey = htons(ROCE_DEFAULT_PKEY),
		.sl = path->sl,
		.mtu_selector = SELECT_EXACTLY,
		.mtu = path->mtu,
		.rate_selector = SELECT_EXACTLY,
		.packet_life_time_selector = SELECT_EXACTLY,
		.packet_life_time = MAX(path->ack_timeout, 1) - 1,
	};
	memcpy(id->path_record.sgid.raw, path->local_gid, GID_SIZE);
	memcpy(id->path_record.dgid.raw, path->remote_gid, GID_SIZE);
	id->public.route.path_rec = &id->path_record;
	id->public.route.num_paths = 1;
}

static enum ibv_mtu active_mtu_of(struct ibv_context *context)
{
	struct device *device = context_of(context)->device;

	lock_take(&device->lock);

	enum ibv_mtu mtu = describe_port(&device->info).active_mtu;

	lock_release(&device->lock);
	return mtu;
}

static int resolve_route(struct cma_id *id)
{
	int error = cma_check_state(id, CMA_IN(ADDRESS_RESOLVED));

	if (error)
		return error;
	/* Programs set the type of service after resolving the address, and it chooses the SL. */
	if (id->traffic_class != id->path.traffic_class) {
		struct xroce_cm_event reply;

		error = ask(id, id->device, &reply);
		if (error && error != EAGAIN)
			return error;
		id->path = reply.path;
	}
	if (adapter_is_chosen())
		id->path.mtu = MIN(id->path.mtu, active_mtu_of(id->public.verbs));
	/* Linux's hash of the ports, so that a connection takes the same ECMP path as there. */
	id->path.flow_label =
		(id->source.service_port * 31 + id->destination.service_port) & FLOW_LABEL_MASK;
	id->path.ack_timeout = id->ack_timeout ? id->ack_timeout : DEFAULT_ACK_TIMEOUT;
	id->state = CMA_ROUTE_RESOLVED;
	cma_publish_path(id);
	return cma_post(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	VERB(rdma_resolve_route, id, timeout_ms);
	CMA_FAIL_BY_RULE(id, rdma_resolve_route, -1);
	(void)timeout_ms;
	cma_lock();
	int error = resolve_route(cma_id_of(id));

	return cma_unlock_and_complete(cma_id_of(id), error);
}
