/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/summary.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "protocol/network.h"
#include "protocol/socket.h"
#include "xroce/summary.h"

static char path[PROTOCOL_PATH_SIZE];

/* At the start, since servers clear their environment, or write their title over it. */
__attribute__((constructor(101))) static void read_path(void)
{
	snprintf(path, sizeof(path), "%s", getenv(XROCE_SUMMARY_VARIABLE) ?: "");
}

bool summary_is_wanted(void)
{
	return *path;
}

int summary_join(int stats_fd)
{
	struct xroce_summary_greeting greeting = { .pid = getpid(), .host = private_network.host };
	int fd;

	if (!*path || protocol_connect_now(path, &fd))
		return -1;
	snprintf(greeting.name, sizeof(greeting.name), "%s", program_invocation_short_name);
	protocol_send(fd, &greeting, sizeof(greeting), &(struct fd_list){ 1, { stats_fd } });
	return descriptor_hide(fd);
}
