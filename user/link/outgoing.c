/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which socket a packet leaves by, and when, with fault rules applied. */
#include <errno.h>
#include <string.h>

#include "link/link_private.h"

#define SHORTEST_RETRY (50 * MICROSECOND)
#define LONGEST_RETRY (100 * MILLISECOND)

/*
 * A train has a fixed cost, so a small packet that found no company is faster through AF_XDP. So
 * is a pair, such as a reply and its ACK, when there is no port for each of them to cross.
 */
static void divert_short_train(struct link *link)
{
	const struct train *train = link->trains.trains;

	if (link->trains.count != 1 || train->size > XROCE_MIN_MTU)
		return;

	bool direct = link->trains.socket != link->train_sockets;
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
static bool push(struct link *link)
{
	divert_short_train(link);
	if (link->trains.count) {
		train_batch_flush(&link->trains, link->counters);
		return !link->trains.count;
	}
	if (!queue_has_unsent(link->sending))
		return true;
	link->counters->drop_send_failed += queue_flush(link->sending);
	return !queue_has_unsent(link->sending);
}

static uint8_t *reserve_frame(struct link *link, struct queue *queue)
{
	if ((queue != link->sending || link->trains.count) && !push(link))
		return NULL;
	link->sending = queue;
	if (!queue_reserve(queue))
		push(link);
	return queue_reserve(queue);
}

/* Only the guard can turn a frame around for this host, or show it to a capture. */
static bool goes_direct(const struct link *link, const struct tx_packet *packet)
{
	return link->queue_count > 1 && !link->capturing && !packet->path->local &&
	       packet->headers.dest_qp != ROCE_MULTICAST_QPN;
}

static int add_frame(struct link *link, const struct tx_packet *packet, uint8_t **end)
{
	uint8_t *frame = reserve_frame(link, &link->queues[goes_direct(link, packet)]);

	if (!frame)
		return EAGAIN;

	uint32_t size = packet_write_frame(packet, frame);

	if (!size)
		return EFAULT;
	queue_commit(link->sending, size);
	*end = frame + size;
	return 0;
}

static int add_to_train(struct link *link, const struct tx_packet *packet, uint8_t **end)
{
	const struct train_socket *socket = &link->train_sockets[goes_direct(link, packet)];

	if ((!link->trains.count || link->trains.socket != socket) && !push(link))
		return EAGAIN;
	link->trains.socket = socket;

	int error = train_batch_add(&link->trains, packet, end);

	return error == EAGAIN && push(link) ? train_batch_add(&link->trains, packet, end) : error;
}

static int add_packet(struct link *link, const struct tx_packet *packet, uint8_t **end)
{
	bool by_train = link->train_socket_count &&
			!(link->zero_copy && goes_direct(link, packet)) && !packet->udp_checksum &&
			packet->path->network != NETWORK_ROCE_V1 &&
			packet->headers.dest_qp != ROCE_MULTICAST_QPN;
	int error = by_train ? add_to_train(link, packet, end) : add_frame(link, packet, end);

	link->refused |= error == EAGAIN;
	return error;
}

static void release_held_tx(struct link *link)
{
	struct held_frame *held = &link->held_tx;
	uint8_t *frame = held->size ? reserve_frame(link, link->queues) : NULL;

	if (!frame)
		return;
	memcpy(frame, held->bytes, held->size);
	queue_commit(link->sending, held->size);
	held->size = 0;
}

static int transmit_with_faults(struct link *link, const struct tx_packet *packet)
{
	const struct iovec first = packet->payload_count ? packet->payload[0] : (struct iovec){ 0 };
	struct fault_subject subject = { XROCE_FAULT_TX,   packet->headers.opcode,
					 packet->local_qp, packet->headers.dest_qp,
					 first.iov_base,   first.iov_len };
	int action = fault_pick(&link->faults, &subject);
	struct tx_packet copy = *packet;
	uint8_t *end;

	if (action == XROCE_FAULT_DROP) {
		link->counters->drop_fault_rule++;
		return 0;
	}
	if (action == XROCE_FAULT_REORDER && !link->held_tx.size) {
		link->held_tx.size = packet_write_frame(packet, link->held_tx.bytes);
		link->held_tx.deadline = NEVER; /* until the flush, which knows the time */
		return link->held_tx.size ? 0 : EFAULT;
	}
	/* A UDP checksum that went stale would have the frame dropped before its ICRC is seen. */
	copy.udp_checksum &= action != XROCE_FAULT_CORRUPT;

	int error = add_packet(link, &copy, &end);

	if (error)
		return error;
	if (action == XROCE_FAULT_CORRUPT)
		end[-1] ^= 0xff;
	if (action == XROCE_FAULT_DUPLICATE)
		add_packet(link, packet, &end);
	release_held_tx(link);
	return 0;
}

int link_transmit(struct link *link, const struct tx_packet *packet)
{
	uint8_t *end;

	if (unlikely(link->faults.count))
		return transmit_with_faults(link, packet);
	return add_packet(link, packet, &end);
}

bool link_leave_behind(struct link *link, const struct tx_packet *packets, unsigned int count)
{
	struct queue *port = link->queues;
	unsigned int written = 0;

	/* These would pass the fault rules by, or overtake what is stuck. */
	if (link->faults.count || link->trains.count || queue_has_unsent(link->sending))
		return false;
	for (uint8_t *frame; written < count && (frame = queue_reserve(port)); written++)
		queue_commit(port, packet_write_frame(&packets[written], frame));
	queue_leave_behind(port);
	return written == count;
}

void link_withdraw(struct link *link)
{
	queue_withdraw(link->queues);
}

void link_flush(struct link *link, uint64_t now)
{
	struct held_frame *held = &link->held_tx;

	if (unlikely(held->size) && (held->deadline == NEVER || now >= held->deadline)) {
		if (held->deadline != NEVER)
			release_held_tx(link);
		held->deadline = now + REORDER_PATIENCE;
	}

	bool all_sent = push(link);

	link_withdraw(link);
	if (all_sent && !link->refused) {
		link->stuck_since = link->retry_at = NEVER;
		return;
	}
	/* Ever more slowly, so that a link that is down costs no CPU. */
	link->refused = false;
	link->stuck_since = MIN(link->stuck_since, now);
	link->retry_at = now + MIN(SHORTEST_RETRY + (now - link->stuck_since) / 256, LONGEST_RETRY);
}
