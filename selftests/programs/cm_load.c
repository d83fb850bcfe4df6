/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Many connections, each with an RC QP at both ends. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "programs/common/cm_ids.h"

static const char usage[] =
	"usage: cm_load listen ADDRESS [COUNT]  accept connections, until COUNT have ended\n"
	"       cm_load connect ADDRESS COUNT   make them at once, print the time, and end them\n"
	"       cm_load hold ADDRESS COUNT      make them, and wait until the peer ends them\n"
	"       cm_load cycle ADDRESS COUNT     make and end them in turn, with a pause for\n"
	"                                       SIGUSR1 after a warm-up and at the end";

enum {
	PORT = 7500,
	/* More than the closed connections that a daemon remembers. */
	WARM_UP_CYCLES = 2000,
};

static struct rdma_event_channel *channel;

static void give_shared_qp(struct rdma_cm_id *id)
{
	static struct ibv_cq *cq;

	if (!cq || cq->context != id->verbs)
		cq = made(ibv_create_cq(id->verbs, 16, NULL, NULL, 0));
	give_qp(id, cq);
}

/* Does what the next event asks for, and returns its type. */
static enum rdma_cm_event_type advance(void)
{
	struct rdma_cm_event *event = next_event(channel);
	enum rdma_cm_event_type type = event->event;
	struct rdma_cm_id *id = event->id;

	if (event->status)
		errx(1, "%s with status %d", rdma_event_str(type), event->status);
	rdma_ack_cm_event(event);
	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		done(rdma_resolve_route(id, RESOLVE_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		give_shared_qp(id);
		done(rdma_connect(id, NULL));
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		give_shared_qp(id);
		done(rdma_accept(id, NULL));
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		done(rdma_disconnect(id));
		rdma_destroy_ep(id);
		break;
	default:
		errx(1, "%s", rdma_event_str(type));
	}
	return type;
}

static void await_events(enum rdma_cm_event_type type, size_t count)
{
	while (count)
		count -= advance() == type;
}

static void connect_all(struct rdma_cm_id **ids, size_t count, const char *server)
{
	for (size_t i = 0; i < count; i++) {
		ids[i] = new_id(channel, RDMA_PS_TCP);
		done(rdma_resolve_addr(ids[i], NULL, address_of(server, PORT), RESOLVE_MS));
	}
	await_events(RDMA_CM_EVENT_ESTABLISHED, count);
}

static void connect_and_end(const char *server, size_t count, bool hold)
{
	struct rdma_cm_id **ids = made(calloc(count, sizeof(*ids)));
	uint64_t start = clock_now();

	connect_all(ids, count, server);
	printf("%zu connections in %.3f s\n", count, (double)(clock_now() - start) / SECOND);
	for (size_t i = 0; i < count && !hold; i++)
		done(rdma_disconnect(ids[i]));
	await_events(RDMA_CM_EVENT_DISCONNECTED, count);
	free(ids);
}

static void cycle(const char *server, size_t count)
{
	for (struct rdma_cm_id *id; count; count--) {
		connect_all(&id, 1, server);
		done(rdma_disconnect(id));
		await_events(RDMA_CM_EVENT_DISCONNECTED, 1);
	}
}

int main(int argc, char **argv)
{
	size_t count = argc > 3 ? strtoul(argv[3], NULL, 0) : SIZE_MAX;
	const char *mode = argc > 2 ? argv[1] : "";

	setlinebuf(stdout);
	channel = made(rdma_create_event_channel());
	if (!strcmp(mode, "listen")) {
		listen_on(channel, argv[2], PORT, 0);
		puts("ready");
		await_events(RDMA_CM_EVENT_DISCONNECTED, count);
	} else if (argc > 3 && (!strcmp(mode, "connect") || !strcmp(mode, "hold"))) {
		connect_and_end(argv[2], count, !strcmp(mode, "hold"));
	} else if (argc > 3 && !strcmp(mode, "cycle")) {
		cycle(argv[2], WARM_UP_CYCLES);
		pause_at("warm");
		cycle(argv[2], count);
		pause_at("finished");
	} else {
		errx(2, "\n%s", usage);
	}
	return 0;
}
