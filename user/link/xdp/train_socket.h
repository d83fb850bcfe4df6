/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The socket that takes trains into the kernel. */
#pragma once

#include "link/train.h"
#include "xroce/stats.h"

struct train_socket {
	int fd;
	int ifindex;
};

/* Finds the interface that fd is bound to. Returns 0 or an errno value. */
int train_socket_locate(struct train_socket *socket);

/* What the socket has no room for stays in the batch. */
void train_socket_send(const struct train_socket *socket, struct train_batch *batch,
		       struct xroce_link_counters *counters);
