/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which socket a packet leaves by, and when. */
#include <errno.h>
#include <string.h>

#include "link/xdp/private.h"

#define SHORTEST_RETRY (50 * MICROSECOND)
#define LONGEST_RETRY (100 * MILLISECOND)

/*
 * A train has a fixed cost, so a small packet that found no company is faster through AF_XDP. So
 * is a pair, such as a reply and its ACK, when there is no port for each of them to cross.
 */
static void divert_short_train(struct xdp_link *link)
{
	const struct train *train = link->trains.trains;

	if (link->trains.count != 1 || train->size > XROCE_MIN_MTU)
		return;

	bool direct = link->train_socket != link->train_sockets;
	struct queue *queue = &link->queues[direct];

	if (train->packets > (direct ? 2 : 1) || !queue_reserve(queue))
		return;
	/* Room for the largest frame is room for two small ones. */
	for (uint32_t i = 0; i < train->packets; i++) {
		uint32_t offset = i * train->segment_size,
			 size = MIN(train->segment_size, train->size - offset);
		uint8_t *frame = queue_next_frame(queue);

		path_write_header(&train->path, frame, size, i);
		memcpy(frame + train->path.header_size, train->bodies + offset, size);
		queue_commit(queue, train->path.header_size + size);
	}
	link->sending = queue;
	train_batch_clear(&link->trains);
}

/* To keep packets in order, only one socket has unsent frames at a time. True if none has. */
static bool push(struct xdp_link *link)
{
	divert_short_train(link);
	if (link->trains.count) {
		train_socket_send(link->train_socket, &link->trains, link->link.counters);
		return !link->trains.count;
	}
	if (!queue_has_unsent(link->sending))
		return true;
	link->link.counters->drop_send_failed += queue_flush(link->sending);
	return !queue_has_unsent(link->sending);
}

static uint8_t *reserve_frame(struct xdp_link *link, struct queue *queue)
{
	if ((queue != link->sending || link->trains.count) && !push(link))
		return NULL;
	link->sending = queue;
	if (!queue_reserve(queue))
		push(link);
	return queue_reserve(queue);
}

/* Only the guard can turn a frame around for this host, or show it to a capture. */
static bool goes_direct(const struct xdp_link *link, const struct tx_packet *packet)
{
	return link->layout.direct_queues && !link->capturing && !packet->path->local &&
	       packet->headers.dest_qp != ROCE_MULTICAST_QPN;
}

static int add_frame(struct xdp_link *link, const struct tx_packet *packet)
{
	uint8_t *frame = reserve_frame(link, &link->queues[goes_direct(link, packet)]);

	if (!frame)
		return EAGAIN;

	uint32_t size = packet_write_frame(packet, frame);

	if (!size)
		return EFAULT;
	queue_commit(link->sending, size);
	return 0;
}

static int add_to_train(struct xdp_link *link, const struct tx_packet *packet)
{
	const struct train_socket *socket = &link->train_sockets[goes_direct(link, packet)];

	if ((!link->trains.count || link->train_socket != socket) && !push(link))
		return EAGAIN;
	link->train_socket = socket;

	int error = train_batch_add(&link->trains, packet);

	return error == EAGAIN && push(link) ? train_batch_add(&link->trains, packet) : error;
}

int xdp_link_transmit(struct link *base, const struct tx_packet *packet)
{
	struct xdp_link *link = xdp_link_of(base);
	bool by_train = link->layout.trains &&
			!(link->layout.zero_copy && goes_direct(link, packet)) &&
			!packet->udp_checksum && packet->path->network != NETWORK_ROCE_V1 &&
			packet->headers.dest_qp != ROCE_MULTICAST_QPN;
	int error = by_train ? add_to_train(link, packet) : add_frame(link, packet);

	link->refused |= error == EAGAIN;
	return error;
}

void xdp_link_flush(struct link *base, uint64_t now)
{
	struct xdp_link *link = xdp_link_of(base);
	bool all_sent = push(link);

	if (all_sent && !link->refused) {
		link->stuck_since = link->retry_at = NEVER;
		return;
	}
	/* Ever more slowly, so that a link that is down costs no CPU. */
	link->refused = false;
	link->stuck_since = MIN(link->stuck_since, now);
	link->retry_at = now + MIN(SHORTEST_RETRY + (now - link->stuck_since) / 256, LONGEST_RETRY);
}
