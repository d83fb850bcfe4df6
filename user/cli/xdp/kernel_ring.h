/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A capture's records on XDP, which come through a BPF ring buffer. */
#pragma once

#include "link/capture_ring.h"
#include "protocol/socket.h"

struct kernel_ring {
	struct ring_buffer *buffer; /* NULL unless it is open */
	int missed_map;
	bool (*handler)(void *context, const struct xroce_capture_record *record);
	void *context;
};

/* Returns a descriptor that is readable while records wait, or -1 with errno set. */
int kernel_ring_open(struct kernel_ring *ring, const struct fd_list *fds);
void kernel_ring_read(struct kernel_ring *ring);
uint64_t kernel_ring_missed(const struct kernel_ring *ring);
void kernel_ring_close(struct kernel_ring *ring);
