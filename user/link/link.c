/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "link/fault.h"
#include "link/queue.h"
#include "link/train.h"

#define REORDER_PATIENCE (10 * MILLISECOND)
#define SHORTEST_RETRY (50 * MICROSECOND)
#define LONGEST_RETRY (100 * MILLISECOND)

/* A frame that a reorder rule holds back. */
struct held_frame {
	uint32_t size; /* 0 when there is none */
	uint64_t deadline;
	uint8_t bytes[XROCE_MAX_FRAME];
};

struct link {
	struct xroce_port_counters *counters;
	struct train_socket train_sockets[2]; /* the port's, then the NIC's */
	unsigned int train_socket_count;
	bool zero_copy;
	struct queue *sending; /* the queue that was given frames last */
	bool capturing;
	bool refused; /* link_transmit() has said EAGAIN since the last flush */
	uint64_t stuck_since, retry_at;
	struct fault_rules faults;
	struct held_frame held_tx, held_rx;
	struct train_batch trains;
	unsigned int queue_count;
	struct queue queues[]; /* the port's, then the NIC's in direct mode */
};

struct delivery {
	struct link *link;
	uint64_t now;
	link_receiver *receiver;
	void *context;
};

/* Takes every descriptor, whatever fails, so that link_close() can give all of them back. */
static int take_sockets(struct link *link, const struct link_config *config)
{
	int error = queue_open(&link->queues[link->queue_count++], &config->port, false);

	for (unsigned int i = 0; i < config->direct_count; i++)
		error = queue_open(&link->queues[link->queue_count++], &config->direct[i],
				   config->zero_copy)
				?: error;
	if (config->train_socket < 0)
		return error;
	link->train_sockets[link->train_socket_count++].fd = config->train_socket;
	if (config->direct_count)
		link->train_sockets[link->train_socket_count++].fd = config->direct_train_socket;
	for (unsigned int i = 0; i < link->train_socket_count; i++)
		error = train_socket_locate(&link->train_sockets[i]) ?: error;
	return error;
}

static void close_config(const struct link_config *config)
{
	for (unsigned int i = 0; i <= config->direct_count; i++) {
		const struct queue_fds *fds = i ? &config->direct[i - 1] : &config->port;

		close(fds->socket);
		close(fds->umem);
	}
	if (config->train_socket >= 0)
		close(config->train_socket);
	if (config->train_socket >= 0 && config->direct_count)
		close(config->direct_train_socket);
}

int link_open(struct link **opened, const struct link_config *config)
{
	struct link *link =
		calloc(1, sizeof(*link) + (1 + config->direct_count) * sizeof(struct queue));

	if (!link) {
		close_config(config);
		return ENOMEM;
	}
	link->counters = config->counters;
	link->zero_copy = config->zero_copy;
	link->sending = link->queues;
	link->stuck_since = link->retry_at = NEVER;

	int error = take_sockets(link, config);

	if (error)
		link_close(link);
	else
		*opened = link;
	return error;
}

void link_close(struct link *link)
{
	for (unsigned int i = 0; i < link->queue_count; i++)
		queue_close(&link->queues[i]);
	for (unsigned int i = 0; i < link->train_socket_count; i++)
		close(link->train_sockets[i].fd);
	free(link);
}

unsigned int link_socket_count(const struct link *link)
{
	return link->queue_count;
}

int link_socket(const struct link *link, unsigned int index)
{
	return link->queues[index].socket;
}

void link_configure(struct link *link, const struct xroce_device_info *device,
		    struct xroce_fault_counts *counts)
{
	link->capturing = device->capturing;
	link->faults.counts = counts;
	link->faults.count = device->fault_count;
	memcpy(link->faults.rules, device->faults, sizeof(link->faults.rules));
}

static void release_held_rx(const struct delivery *delivery)
{
	struct held_frame *held = &delivery->link->held_rx;
	struct rx_packet packet;

	if (held->size && packet_parse(&packet, held->bytes, held->size) == PARSE_OK)
		delivery->receiver(delivery->context, &packet);
	held->size = 0;
}

static void deliver_with_faults(const struct delivery *delivery, const struct rx_packet *packet,
				const uint8_t *frame, size_t size)
{
	struct link *link = delivery->link;
	struct fault_subject subject = { XROCE_FAULT_RX,	  packet->headers.opcode,
					 packet->headers.dest_qp, packet->headers.dest_qp,
					 packet->payload,	  packet->length };
	int action = fault_pick(&link->faults, &subject);

	if (action == XROCE_FAULT_DROP) {
		link->counters->drop_fault_rule++;
	} else if (action == XROCE_FAULT_CORRUPT) {
		link->counters->drop_bad_icrc++;
	} else if (action == XROCE_FAULT_REORDER && !link->held_rx.size) {
		memcpy(link->held_rx.bytes, frame, size);
		link->held_rx.size = size;
		link->held_rx.deadline = delivery->now + REORDER_PATIENCE;
	} else {
		if (action == XROCE_FAULT_DUPLICATE)
			delivery->receiver(delivery->context, packet);
		delivery->receiver(delivery->context, packet);
		release_held_rx(delivery);
	}
}

static void deliver(void *context, const uint8_t *frame, size_t size)
{
	const struct delivery *delivery = context;
	struct link *link = delivery->link;
	struct rx_packet packet;
	enum parse_result result = packet_parse(&packet, frame, size);

	if (unlikely(result == PARSE_MALFORMED))
		link->counters->drop_malformed++;
	else if (unlikely(result == PARSE_BAD_ICRC))
		link->counters->drop_bad_icrc++;
	else if (unlikely(link->faults.count))
		deliver_with_faults(delivery, &packet, frame, size);
	else
		delivery->receiver(delivery->context, &packet);
}

unsigned int link_receive(struct link *link, uint64_t now, link_receiver *receiver, void *context)
{
	struct delivery delivery = { link, now, receiver, context };
	unsigned int frames = 0;

	if (unlikely(link->held_rx.size) && now >= link->held_rx.deadline) {
		release_held_rx(&delivery);
		frames++;
	}
	for (unsigned int i = 0; i < link->queue_count; i++)
		frames += queue_receive(&link->queues[i], LINK_BATCH, deliver, &delivery);
	return frames;
}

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

void link_flush(struct link *link, uint64_t now)
{
	struct held_frame *held = &link->held_tx;

	if (unlikely(held->size) && (held->deadline == NEVER || now >= held->deadline)) {
		if (held->deadline != NEVER)
			release_held_tx(link);
		held->deadline = now + REORDER_PATIENCE;
	}
	if (push(link) && !link->refused) {
		link->stuck_since = link->retry_at = NEVER;
		return;
	}
	/* Ever more slowly, so that a link that is down costs no CPU. */
	link->refused = false;
	link->stuck_since = MIN(link->stuck_since, now);
	link->retry_at = now + MIN(SHORTEST_RETRY + (now - link->stuck_since) / 256, LONGEST_RETRY);
}

uint64_t link_deadline(const struct link *link)
{
	uint64_t deadline = link->retry_at;

	if (link->held_tx.size)
		deadline = MIN(deadline, link->held_tx.deadline);
	if (link->held_rx.size)
		deadline = MIN(deadline, link->held_rx.deadline);
	return deadline;
}
