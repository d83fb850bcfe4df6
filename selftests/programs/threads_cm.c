/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Usage: threads_cm ADDRESS. Threads connect to a listener that two more serve from one channel. */
#include <stdatomic.h>

#include "programs/common/cm_ids.h"

enum {
	CLIENTS = 4,
	SERVERS = 2,
	CYCLES = 50,
};

static const char *host;
static struct rdma_cm_id *listener;
static atomic_int requests;

static void *serve(void *channel)
{
	for (;;) {
		struct rdma_cm_event *event = next_event(channel);
		enum rdma_cm_event_type type = event->event;
		struct rdma_cm_id *id = event->id;

		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
		if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
			requests++;
			give_qp(id, NULL);
			done(rdma_accept(id, NULL));
		}
		rdma_ack_cm_event(event);
		if (type == RDMA_CM_EVENT_DISCONNECTED)
			rdma_destroy_ep(id);
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	}
	return NULL;
}

static void *connect_repeatedly(void *unused)
{
	for (int i = 0; i < CYCLES; i++) {
		struct rdma_cm_id *id = new_id(NULL, RDMA_PS_TCP);

		done(rdma_resolve_addr(id, NULL, address_of(host, port_of(listener)), RESOLVE_MS));
		done(rdma_resolve_route(id, RESOLVE_MS));
		give_qp(id, NULL);
		done(rdma_connect(id, NULL));
		done(rdma_disconnect(id));
		rdma_destroy_ep(id);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t clients[CLIENTS], servers[SERVERS];

	if (argc != 2)
		errx(2, "usage: threads_cm ADDRESS");
	host = argv[1];
	listener = listen_on(made(rdma_create_event_channel()), "::", 0, 0);
	for (int i = 0; i < SERVERS; i++)
		done(pthread_create(&servers[i], NULL, serve, listener->channel));
	for (int i = 0; i < CLIENTS; i++)
		done(pthread_create(&clients[i], NULL, connect_repeatedly, NULL));
	for (int i = 0; i < CLIENTS; i++)
		done(pthread_join(clients[i], NULL));
	for (int i = 0; i < SERVERS; i++)
		done(pthread_cancel(servers[i]) || pthread_join(servers[i], NULL));
	done(rdma_destroy_id(listener));
	return requests != CLIENTS * CYCLES;
}
