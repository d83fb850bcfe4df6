/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Usage: cm_liar ADDRESS. Sends xroce0's daemon seeded commands that are nearly right, about its
 * own IPv4 address on GID 1. Then it stops reading replies, and expects to be hung up on.
 */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

#include "base/gid.h"
#include "programs/common/queue_pair.h"
#include "protocol/socket.h"
#include "unit/support/seeded.h"
#include "xroce/cm_protocol.h"

enum {
	COMMANDS = 20000,
	FIRST_PORT = 5000,
	PORTS = 16,
};

static uint64_t state = 1;
static uint32_t newest_handle, requests;

static struct xroce_cm_command invent(const struct in_addr *address)
{
	struct xroce_cm_command command = {
		.op = seeded_below(&state, XROCE_CM_DESTROY + 2),
		.handle = newest_handle - seeded_below(&state, 4),
		.port_space = RDMA_PS_TCP,
		.source.service_port =
			seeded_one_in(&state, 2) ? 0 : FIRST_PORT + seeded_below(&state, PORTS),
		.destination.service_port = FIRST_PORT + seeded_below(&state, PORTS),
		.path = { .gid_index = 1, .mtu = IBV_MTU_1024 },
	};
	uint8_t *bytes = (uint8_t *)&command;

	command.identity.local_id = seeded_next(&state);
	command.identity.remote_id = seeded_next(&state);
	gid_from_ipv4(command.source.gid, address);
	gid_from_ipv4(command.destination.gid, address);
	gid_from_ipv4(command.path.local_gid, address);
	gid_from_ipv4(command.path.remote_gid, address);
	while (seeded_one_in(&state, 2))
		seeded_fill(&state,
			    bytes + seeded_below(&state, offsetof(typeof(command), offer.data)), 1);
	return command;
}

static void await_reply(int fd)
{
	struct xroce_cm_event event;

	do {
		size_t size = sizeof(event);

		done(protocol_receive(fd, &event, &size, NULL));
		newest_handle = MAX(newest_handle, event.handle);
		requests += event.type == XROCE_CM_REQUESTED;
	} while (event.type != XROCE_CM_REPLY);
}

int main(int argc, char **argv)
{
	struct xroce_cm_command command;
	struct xroce_reply reply;
	struct in_addr address;
	int fd, error;

	if (argc != 2 || inet_pton(AF_INET, argv[1], &address) != 1)
		errx(2, "usage: cm_liar IPV4_ADDRESS");
	done(protocol_connect("xroce0", &fd));
	done(protocol_call(fd, &(struct xroce_request){ .op = XROCE_OP_OPEN_CM }, NULL, &reply,
			   NULL));
	for (int i = 0; i < COMMANDS; i++) {
		command = invent(&address);
		done(protocol_send(fd, &command, sizeof(command), NULL));
		if (command.op < XROCE_CM_FIRST_WITHOUT_REPLY)
			await_reply(fd);
	}
	printf("%u ids, %u requests\n", newest_handle, requests);
	command = (struct xroce_cm_command){ .op = XROCE_CM_LISTEN };
	do
		error = protocol_send(fd, &command, sizeof(command), NULL);
	while (!error);
	return !requests || (error != EPIPE && error != ECONNRESET);
}
