/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Many connections, each with an RC QP at both ends. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "programs/common/cm_many.h"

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

static void connect_and_end(const char *server, size_t count, bool hold)
{
	struct rdma_cm_id **ids = made(calloc(count, sizeof(*ids)));
	uint64_t start = clock_now();

	connect_all(channel, ids, count, address_of(server, PORT));
	printf("%zu connections in %.3f s\n", count, (double)(clock_now() - start) / SECOND);
	for (size_t i = 0; i < count && !hold; i++)
		done(rdma_disconnect(ids[i]));
	handle_events(channel, RDMA_CM_EVENT_DISCONNECTED, count);
	free(ids);
}

static void cycle(const char *server, size_t count)
{
	for (struct rdma_cm_id *id; count; count--) {
		connect_all(channel, &id, 1, address_of(server, PORT));
		done(rdma_disconnect(id));
		handle_events(channel, RDMA_CM_EVENT_DISCONNECTED, 1);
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
		handle_events(channel, RDMA_CM_EVENT_DISCONNECTED, count);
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
