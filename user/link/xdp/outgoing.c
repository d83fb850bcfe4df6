/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which socket a packet leaves by, and when. */
#include <errno.h>
#include <net/ethernet.h>
#include <string.h>

#include "link/xdp/private.h"

/* A queue that completes no frame for this long is not merely slow. */
#define WRITE_OFF_INTERVAL (4 * MILLISECOND)

static void commit_frame(struct xdp_link *link, struct queue *queue, const struct path *path,
			 uint32_t size)
{
	if (path->routed && queue == link->queues)
		queue_next_frame(queue)[ETH_ALEN] |= XROCE_MAC_ROUTED;
	queue_commit(queue, size);
	link->sending = queue;
}

/* True if no frame is left. */
static bool push_frames(struct xdp_link *link)
{
	if (!queue_has_unsent(link->sending))
		return true;
	link->link.counters->drop_send_failed += queue_flush(link->sending);
	return !queue_has_unsent(link->sending);
}

/*
 * A GSO buffer has a fixed cost, so a lone packet is faster through AF_XDP. So is a small pair,
 * such as a reply and its ACK, unless it would cross ports and arrive as one frame.
 */
static bool is_worth_the_socket(const struct xdp_link *link, const struct gso_buffer *gso)
{
	bool stays_whole =
		!link->gso_goes_direct && (link->layout.keeps_gso_whole || gso->path.local);

	return gso->packets > (stays_whole || gso->size > XROCE_MIN_MTU ? 1 : 2);
}

/* False if there is no room. The GSO buffer then keeps what is left of it. */
static bool split_into_frames(struct xdp_link *link, struct gso_buffer *gso)
{
	struct queue *queue = &link->queues[link->gso_goes_direct];

	for (; link->split < gso->packets; link->split++) {
		uint32_t offset = link->split * gso->segment_size,
			 size = gso_body_size(gso, link->split);

		if (!queue_reserve(queue))
			push_frames(link);

		uint8_t *frame = queue_reserve(queue);

		if (!frame)
			return false;
		path_write_header(&gso->path, frame, size, link->split);
		memcpy(frame + gso->path.header_size, gso->bodies + offset, size);
		commit_frame(link, queue, &gso->path, gso->path.header_size + size);
	}
	link->split = 0;
	return true;
}

/* To keep packets in order, only one socket has unsent frames at a time. True if none has. */
static bool push(struct xdp_link *link)
{
	struct gso_batch *batch = &link->gso_batch;

	while (batch->sent < batch->count) {
		struct gso_buffer *first = &batch->buffers[batch->sent];
		unsigned int run = 0;
		int taken = 0;

		while (!link->split && batch->sent + run < batch->count &&
		       is_worth_the_socket(link, first + run))
			run++;
		if (run && !push_frames(link))
			return false;
		if (run)
			taken = gso_socket_send(link->gso_socket, first, run, &link->messages);
		if (taken < 0 && errno == EAGAIN)
			return false;
		if (taken > 0)
			link->link.counters->sent_trains += taken;
		/* Also one that the socket refuses, as it does for an address that it finds odd. */
		else if (!split_into_frames(link, first))
			return false;
		batch->sent += MAX(taken, 1);
	}
	gso_batch_clear(batch);
	return push_frames(link);
}

static uint8_t *reserve_frame(struct xdp_link *link, struct queue *queue)
{
	if ((queue != link->sending || link->gso_batch.count) && !push(link))
		return NULL;
	link->sending = queue;
	if (!queue_reserve(queue))
		push(link);
	return queue_reserve(queue);
}

static bool is_for_a_group(const struct tx_packet *packet)
{
	return packet->headers.dest_qp == ROCE_MULTICAST_QPN || packet->path->header[0] & 1;
}

/* Only the guard can turn a frame around for this host, or show it to a capture. */
static bool goes_direct(const struct xdp_link *link, const struct tx_packet *packet)
{
	return link->layout.direct_queues && !link->capturing && !packet->path->local &&
	       !is_for_a_group(packet);
}

static int add_frame(struct xdp_link *link, const struct tx_packet *packet)
{
	uint8_t *frame = reserve_frame(link, &link->queues[goes_direct(link, packet)]);

	if (!frame)
		return EAGAIN;

	uint32_t size = packet_write_frame(packet, frame);

	if (!size)
		return EFAULT;
	commit_frame(link, link->sending, packet->path, size);
	return 0;
}

static int add_to_gso_buffer(struct xdp_link *link, const struct tx_packet *packet)
{
	bool direct = goes_direct(link, packet);

	if ((!link->gso_batch.count || link->gso_goes_direct != direct) && !push(link))
		return EAGAIN;
	link->gso_goes_direct = direct;

	int error = gso_batch_add(&link->gso_batch, packet);

	return error == EAGAIN && push(link) ? gso_batch_add(&link->gso_batch, packet) : error;
}

int xdp_link_transmit(struct link *base, const struct tx_packet *packet)
{
	struct xdp_link *link = xdp_link_of(base);
	bool by_gso = link->layout.uses_gso &&
		      !(link->layout.zero_copy && goes_direct(link, packet)) &&
		      !packet->udp_checksum && packet->path->network != NETWORK_ROCE_V1 &&
		      !is_for_a_group(packet);
	int error = by_gso ? add_to_gso_buffer(link, packet) : add_frame(link, packet);

	link->refused |= error == EAGAIN;
	return error;
}

/*
 * The kernel keeps a routed frame for seconds while it asks for a silent peer's address. That must
 * not stop the frames for other peers.
 */
static void look_for_stuck_frames(struct xdp_link *link, uint64_t now)
{
	if (now < link->next_write_off)
		return;
	link->next_write_off = now + WRITE_OFF_INTERVAL;
	queue_write_off(link->queues);
}

void xdp_link_flush(struct link *base, uint64_t now)
{
	struct xdp_link *link = xdp_link_of(base);
	bool all_sent = push(link);

	if (all_sent && !link->refused) {
		backoff_end(&link->backoff);
	} else {
		backoff_extend(&link->backoff, now);
		look_for_stuck_frames(link, now);
	}
	link->refused = false;
}
