/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <stdio.h>

#include "base/bytes.h"
#include "seeded.h"
#include "wire/unpack.h"

void requirement_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
	abort();
}

static struct host *host_of(struct engine *engine)
{
	return container_of(engine, struct host, engine);
}

bool host_send(struct host *host, const struct tx_packet *packet)
{
	uint8_t bytes[XROCE_MAX_FRAME];
	struct frame frame = { host->peer, packet_write_frame(packet, bytes), .bytes = bytes };

	if (!frame.size)
		return false;
	memset(bytes, 0, sizeof(struct xroce_stamp));
	host->fabric->sent++;
	host->fabric->carry(host->fabric, &frame, packet);
	return true;
}

static int transmit(struct engine *engine, const struct tx_packet *packet)
{
	struct host *host = host_of(engine);

	if (host->through)
		return link_transmit(host->through, packet);
	if (host->full_qp && packet->headers.dest_qp == host->full_qp)
		return ENOSPC;
	if (!host->room)
		return EAGAIN;
	host->room--;
	return host_send(host, packet) ? 0 : EFAULT;
}

static void make_path(struct engine *engine, struct path *path, const struct xroce_route *route,
		      const struct path_options *options)
{
	(void)engine;
	path_init(path, route, options);
}

static void cq_notify(struct cq *cq)
{
	host_of(cq->engine)->notifications++;
}

static void cq_overrun(struct cq *cq)
{
	host_of(cq->engine)->events[IBV_EVENT_CQ_ERR]++;
}

static void srq_limit_reached(struct srq *srq)
{
	host_of(srq->queue.engine)->events[IBV_EVENT_SRQ_LIMIT_REACHED]++;
}

static void qp_event(struct qp *qp, enum ibv_event_type type)
{
	host_of(qp->engine)->events[type]++;
}

static void explain(struct engine *engine, const struct incident *incident)
{
	struct host *host = host_of(engine);

	snprintf(host->said, sizeof(host->said), "%s", incident->text);
	if (incident->is_fatal)
		memcpy(host->failure, host->said, sizeof(host->said));
	host->incident = *incident;
	host->incident.text = host->said;
	host->incidents++;
}

static uint32_t draw(struct engine *engine)
{
	return seeded_next(&host_of(engine)->fabric->random);
}

static const struct engine_ops ops = {
	transmit,	   make_path, cq_notify, cq_overrun,
	srq_limit_reached, qp_event,  explain,	 .random = draw,
};

struct xroce_route test_route(enum network network, bool back)
{
	struct xroce_route route = { .smac = { 2, [5] = 1 + back },
				     .dmac = { 2, [5] = 2 - back },
				     .roce_v1 = network == NETWORK_ROCE_V1 };

	inet_pton(AF_INET6,
		  network == NETWORK_IPV4 ? "::ffff:192.0.2.0" : "2001:db8::", route.sgid);
	memcpy(route.dgid, route.sgid, sizeof(route.dgid));
	route.sgid[15] = 1 + back;
	route.dgid[15] = 2 - back;
	return route;
}

static void host_init(struct host *host, struct fabric *fabric, enum network network)
{
	bool second = host == &fabric->b;

	host->fabric = fabric;
	host->peer = second ? &fabric->a : &fabric->b;
	host->route = test_route(network, second);
	host->room = UNLIMITED;
	host->last_qpn = second ? 0x20000 : 0x10000;
	path_init(&host->to_peer.path, &host->route, &(struct path_options){ 0 });
	list_init(&host->objects);
	engine_init(&host->engine, &ops, &host->keys, &host->link, &host->counters);
	host->engine.window = TEST_WINDOW;
	host->engine.now = fabric->now;
}

void fabric_init(struct fabric *fabric, enum network network, uint64_t seed)
{
	*fabric = (struct fabric){ .now = 1000 * SECOND, .random = seed };
	host_init(&fabric->a, fabric, network);
	host_init(&fabric->b, fabric, network);
}

void fabric_free(struct fabric *fabric)
{
	host_free(&fabric->a);
	host_free(&fabric->b);
	for (size_t i = 0; i < fabric->in_transit; i++)
		free(fabric->heap[i].bytes);
	free(fabric->heap);
}

static bool earlier(const struct frame *one, const struct frame *other)
{
	return one->arrival != other->arrival ? one->arrival < other->arrival
					      : one->order < other->order;
}

void fabric_schedule(struct fabric *fabric, const struct frame *frame, uint64_t delay)
{
	/* Of the exact size, so that AddressSanitizer sees a read past its end. */
	struct frame copy = { frame->to, frame->size, malloc(frame->size), fabric->now + delay,
			      fabric->scheduled++ };
	size_t at = fabric->in_transit++;

	if (at == fabric->capacity) {
		fabric->capacity = 2 * at + 64;
		fabric->heap = reallocarray(fabric->heap, fabric->capacity, sizeof(copy));
	}
	require(copy.bytes && fabric->heap);
	memcpy(copy.bytes, frame->bytes, frame->size);
	for (; at && earlier(&copy, &fabric->heap[(at - 1) / 2]); at = (at - 1) / 2)
		fabric->heap[at] = fabric->heap[(at - 1) / 2];
	fabric->heap[at] = copy;
}

static struct frame take_earliest(struct fabric *fabric)
{
	struct frame *heap = fabric->heap, first = heap[0], last = heap[--fabric->in_transit];
	size_t at = 0;

	for (size_t child = 1; child < fabric->in_transit; at = child, child = 2 * at + 1) {
		child += child + 1 < fabric->in_transit && earlier(&heap[child + 1], &heap[child]);
		if (earlier(&last, &heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

void fabric_mark_congested(struct frame *frame)
{
	bool ipv4 = load_be16(frame->bytes + ETH_HLEN - 2) == ETHERTYPE_IP;

	frame->bytes[ETH_HLEN + 1] |= ipv4 ? ECN_CONGESTED : ECN_CONGESTED << 4;
}

static void take_packet(void *context, enum parse_result result, const struct rx_packet *packet)
{
	struct host *host = context;
	struct fabric *fabric = host->fabric;

	if (result == PARSE_MALFORMED)
		host->link.drop_malformed++;
	else if (result == PARSE_BAD_ICRC)
		host->link.drop_bad_icrc++;
	else if (!fabric->intercept || !fabric->intercept(fabric, packet))
		engine_receive(&host->engine, packet);
}

void host_receive(struct host *host, const uint8_t *bytes, size_t size)
{
	frame_unpack(bytes, size, take_packet, host);
}

void fabric_advance(struct fabric *fabric, uint64_t now)
{
	fabric->now = fabric->a.engine.now = fabric->b.engine.now = now;
	while (fabric->in_transit && fabric->heap->arrival <= now) {
		struct frame frame = take_earliest(fabric);

		if (frame.to->arrive) {
			frame.to->arrive(frame.to, frame);
			continue;
		}
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the heap no longer has this frame. */
		host_receive(frame.to, frame.bytes, frame.size);
		free(frame.bytes);
	}
	if (!fabric->a.through)
		engine_run_timers(&fabric->a.engine);
	if (!fabric->b.through)
		engine_run_timers(&fabric->b.engine);
}

static uint64_t host_deadline(const struct host *host)
{
	const struct engine *engine = &host->engine;

	if (host->through)
		return NEVER;
	if (host->room && (engine_has_packets(engine) || engine_has_acks(engine)))
		return engine->now;
	return engine_deadline(engine);
}

uint64_t fabric_deadline(const struct fabric *fabric)
{
	uint64_t deadline = MIN(host_deadline(&fabric->a), host_deadline(&fabric->b));

	return fabric->in_transit ? MIN(deadline, fabric->heap->arrival) : deadline;
}
