/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From the rings to the receiver: parsing, the ICRC, and fault rules. */
#include <string.h>

#include "link/link_private.h"

struct delivery {
	struct link *link;
	uint64_t now;
	link_receiver *receiver;
	void *context;
};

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
