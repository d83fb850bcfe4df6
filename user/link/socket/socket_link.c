/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening and closing the link, and following the device. */
#include <errno.h>
#include <stdlib.h>

#include "base/descriptors.h"
#include "link/socket/encap.h"
#include "link/socket/private.h"

enum {
	PACKET_OVERHEAD = 1024,
	MOST_WINDOW = 1024,
};

/*
 * What fits into a socket buffer like ours even if no packet comes in a GSO buffer: the kernel then
 * rounds each up to a power of two, which its headers just push to twice the MTU. An eighth is left
 * for ACKs.
 */
static uint32_t window_for(uint32_t buffer_size, uint32_t mtu)
{
	return MIN(MAX(buffer_size / 8 * 7 / (2 * mtu + PACKET_OVERHEAD), 4), MOST_WINDOW);
}

static void configure(struct link *link, const struct xroce_device_info *device)
{
	struct socket_link *self = socket_link_of(link);

	link->traits.window = window_for(self->buffer_size, device->mtu);
	self->uses_gso = self->layout.uses_gso && !device->splits_gso;
	self->shares_qp_numbers = device->position.host;
	memcpy(self->mac, device->mac, sizeof(self->mac));
	self->gid_count = 0;
	for (unsigned int i = 0; i < XROCE_MAX_GIDS; i++)
		if (device->gids[i].type)
			self->gids[self->gid_count++] = device->gids[i];
	/* The next device needs the UDP port, however long this process lives. */
	if (device->removed) {
		descriptor_close(self->receiving);
		self->receiving = -1;
	}
}

static uint64_t deadline(const struct link *link)
{
	return socket_link_of(link)->backoff.retry_at;
}

static void close_link(struct link *link)
{
	struct socket_link *self = socket_link_of(link);

	descriptor_close(self->receiving);
	descriptor_close(self->sending);
	capture_ring_unmap(self->capture);
	free(self);
}

static int study_sockets(struct socket_link *self)
{
	struct sockaddr_in6 bound = { 0 };
	socklen_t address_size = sizeof(bound), size = sizeof(self->buffer_size);

	if (getsockname(self->sending, (struct sockaddr *)&bound, &address_size) ||
	    getsockopt(self->receiving, SOL_SOCKET, SO_RCVBUF, &self->buffer_size, &size))
		return errno;
	/* It is at the same place in both families. */
	self->source_port = bound.sin6_port;
	return 0;
}

static int open_link(struct link **link, const struct xroce_port_layout *layout, const int *fds,
		     struct xroce_link_counters *counters)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = socket_link_receive,
					     .pass_on = socket_link_add_stray,
					     .transmit = socket_link_transmit,
					     .flush = socket_link_flush,
					     .deadline = deadline };
	struct socket_link *self = aligned_alloc(_Alignof(struct socket_link), sizeof(*self));
	struct capture_ring *capture = self ? capture_ring_map(fds[XROCE_UDP_FD_CAPTURE]) : NULL;

	descriptor_close(fds[XROCE_UDP_FD_CAPTURE]);
	if (!capture) {
		descriptor_close(fds[XROCE_UDP_FD_RECEIVE]);
		descriptor_close(fds[XROCE_UDP_FD_SEND]);
		free(self);
		return ENOMEM;
	}
	/* Every page now, so that no packet waits for a fault. */
	explicit_bzero(self, sizeof(*self));
	self->layout = *layout;
	self->receiving = fds[XROCE_UDP_FD_RECEIVE];
	self->sending = fds[XROCE_UDP_FD_SEND];
	self->capture = capture;
	backoff_end(&self->backoff);
	socket_link_prepare_inboxes(self);

	int error = study_sockets(self);

	self->link = (struct link){
		.ops = &ops,
		.traits.kind = &socket_link_kind,
		.traits.window = window_for(self->buffer_size, XROCE_MAX_MTU),
		.traits.batch_packets = XROCE_MAX_GSO_PACKETS,
		.traits.batch_bytes = ENCAP_MOST_BYTES,
		.traits.sockets = &self->receiving,
		.traits.socket_count = 1,
		.counters = counters,
	};
	if (error)
		close_link(&self->link);
	else
		*link = &self->link;
	return error;
}

const struct link_kind socket_link_kind = { path_init, open_link };
