/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Opening and closing the link, and the way from its rings to the receiver. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/apart.h"
#include "base/descriptors.h"
#include "link/xdp/layout.h"
#include "link/xdp/private.h"
#include "link/xdp/xdp_link.h"
#include "wire/unpack.h"

struct delivery {
	struct xroce_link_counters *counters;
	link_receiver *receiver;
	void *context;
};

static void deliver(void *context, enum parse_result result, const struct rx_packet *packet)
{
	const struct delivery *delivery = context;

	if (unlikely(result == PARSE_MALFORMED))
		delivery->counters->drop_malformed++;
	else if (unlikely(result == PARSE_BAD_ICRC))
		delivery->counters->drop_bad_icrc++;
	else
		delivery->receiver(delivery->context, packet);
}

static unsigned int unpack(void *context, const uint8_t *frame, size_t size)
{
	unsigned int packets = frame_unpack(frame, size, deliver, context);

	((struct delivery *)context)->counters->rcvd_trains += packets > 1;
	return packets;
}

static unsigned int receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	struct delivery delivery = { link->counters, receiver, context };
	unsigned int packets = 0;

	(void)now;
	for (unsigned int i = 0; i < link->traits.socket_count; i++)
		packets +=
			queue_receive(&xdp_link_of(link)->queues[i], LINK_BATCH, unpack, &delivery);
	return packets;
}

static void configure(struct link *link, const struct xroce_device_info *device)
{
	struct xdp_link *self = xdp_link_of(link);

	self->capturing = device->capturing;
	self->layout.uses_gso = self->gso_socket >= 0 && !device->splits_gso;
}

static uint64_t deadline(const struct link *link)
{
	return xdp_link_of(link)->backoff.retry_at;
}

static void close_link(struct link *link)
{
	struct xdp_link *self = xdp_link_of(link);

	for (unsigned int i = 0; i < link->traits.socket_count; i++)
		queue_close(&self->queues[i]);
	if (self->gso_socket >= 0)
		descriptor_close(self->gso_socket);
	free(self);
}

/* Takes every descriptor, whatever fails, so that closing the link gives all of them back. */
static int take_sockets(struct xdp_link *self, const int *fds)
{
	const struct xroce_port_layout *layout = &self->layout;
	int error = 0;

	for (unsigned int i = 0; i <= layout->direct_queues; i++) {
		struct queue_fds queue = { fds[xroce_socket_fd(i)], fds[xroce_umem_fd(i)] };

		self->sockets[i] = queue.socket;
		error = queue_open(&self->queues[i], &queue, i && layout->zero_copy) ?: error;
	}
	self->gso_socket = layout->uses_gso ? fds[xroce_gso_fd(layout)] : -1;
	return error;
}

static int open_link(struct link **link, const struct xroce_port_layout *layout, const int *fds,
		     struct xroce_link_counters *counters)
{
	static const struct link_ops ops = { .close = close_link,
					     .configure = configure,
					     .receive = receive,
					     .transmit = xdp_link_transmit,
					     .flush = xdp_link_flush,
					     .deadline = deadline };
	unsigned int queues = 1 + layout->direct_queues;
	struct xdp_link *self = allocate_apart(sizeof(*self) + queues * sizeof(struct queue));

	if (!self) {
		for (unsigned int i = 0; i < xroce_port_fds(layout); i++)
			descriptor_close(fds[i]);
		return ENOMEM;
	}
	self->link = (struct link){
		.ops = &ops,
		.traits.kind = &xdp_link_kind,
		/* Half of a peer's ring, in frames of two chunks. */
		.traits.window = RX_RING_SIZE / 4,
		.traits.batch_packets = XROCE_MAX_GSO_PACKETS,
		.traits.batch_bytes = XROCE_MAX_GSO_FRAME + 1,
		.traits.sockets = self->sockets,
		.traits.socket_count = queues,
		.counters = counters,
	};
	self->layout = *layout;
	self->sending = self->queues;
	backoff_end(&self->backoff);

	int error = take_sockets(self, fds);

	if (error)
		close_link(&self->link);
	else
		*link = &self->link;
	return error;
}

const struct link_kind xdp_link_kind = { path_init, open_link };
