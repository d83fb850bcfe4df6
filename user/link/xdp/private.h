/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "link/backoff.h"
#include "link/link.h"
#include "link/xdp/queue.h"
#include "link/xdp/gso_socket.h"

struct xdp_link {
	struct link link;
	struct xroce_port_layout layout;
	bool capturing;

	struct queue *sending; /* the queue that was given frames last */
	bool refused; /* a packet has met EAGAIN since the last flush */
	struct backoff backoff;
	uint64_t next_write_off;

	int gso_socket;
	bool gso_goes_direct; /* those that are too short for the socket */
	uint32_t split; /* packets of the first waiting GSO buffer that have left as frames */
	struct gso_batch gso_batch;
	struct udp_messages messages;

	int sockets[1 + XROCE_MAX_DIRECT_QUEUES];
	struct queue queues[]; /* the port's, then the interface's in direct mode */
};

#define xdp_link_of(pointer) container_of(pointer, struct xdp_link, link)

int xdp_link_transmit(struct link *link, const struct tx_packet *packet);
void xdp_link_flush(struct link *link, uint64_t now);
