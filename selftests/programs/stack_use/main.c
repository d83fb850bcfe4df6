/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * stack_use GID_INDEX [SERVER]: prints the most stack that each verb took, and fails if one is over
 * its limit. Without SERVER it is the server.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "programs/common/side_socket.h"
#include "stack_use.h"
#include "xroce/check.h"

int gid_index;

static struct verb {
	const char *name;
	int name_length;
	size_t limit, most;
} verbs[256];

void note(const char *call, size_t limit, size_t bytes)
{
	int length = (int)strcspn(call, "(");
	struct verb *verb = verbs;

	/* The checker may unwind the stack, and write a finding, in any call. */
	if (getenv(XROCE_CHECK_VARIABLE))
		limit = OTHER_STACK;
	while (verb->name && strncmp(verb->name, call, length + 1) != 0)
		verb++;
	*verb = (struct verb){ call, length, limit, MAX(verb->most, bytes) };
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: stack_use GID_INDEX [SERVER]");
	gid_index = (int)strtol(argv[1], NULL, 10);

	const char *server = argv[2];
	int peer = side_socket_open(server, "18700"), status = 0;
	struct ibv_device **devices = made(other(ibv_get_device_list(NULL)));
	struct ibv_device *device = made(*devices);
	struct ibv_context *context = made(other(ibv_open_device(device)));

	move_data(context, peer, !server);
	use_other_verbs(context);
	connect_by_cm(server, peer);
	done(other(ibv_close_device(context)));
	other_void(ibv_free_device_list(devices));

	for (const struct verb *verb = verbs; verb->name; verb++) {
		printf("%5zu %.*s\n", verb->most, verb->name_length, verb->name);
		if (verb->most <= verb->limit)
			continue;
		fprintf(stderr, "%.*s took %zu bytes, and may take %zu\n", verb->name_length,
			verb->name, verb->most, verb->limit);
		status = 1;
	}
	return status;
}
