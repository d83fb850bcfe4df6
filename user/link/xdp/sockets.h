/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The privileged half of a link: the daemon makes these sockets, and a client then drives them. */
#pragma once

#include "base/util.h"

/* A bound AF_XDP socket, and the sealed memfd that is its UMEM. */
struct queue_fds {
	int socket;
	int umem;
};

/* The memory that the kernel pins for each queue. */
size_t queue_locked_bytes(void);

/* Both act in the calling thread's network namespace, and return 0 or an errno value. */
int queue_socket_create(struct queue_fds *fds, int ifindex, uint32_t queue, bool zero_copy);
/* A UDP socket for IPv4 and IPv6 that sends from any address, on that interface only. */
int gso_socket_create(int *fd, int ifindex);
