/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/train.h"

#include <errno.h>
#include <string.h>

enum {
	CACHE_LINE = 64
};

static bool can_join(const struct train *train, const struct tx_packet *packet, uint32_t size)
{
	return train->local_qp == packet->local_qp && train->dest_qp == packet->headers.dest_qp &&
	       size <= train->segment_size && train->size == train->packets * train->segment_size &&
	       train->packets < XROCE_MAX_TRAIN_PACKETS &&
	       train->path.header_size + train->size + size <= XROCE_MAX_TRAIN_FRAME &&
	       !memcmp(&train->path, packet->path, sizeof(train->path));
}

int train_batch_add(struct train_batch *batch, const struct tx_packet *packet)
{
	struct train *train = &batch->trains[batch->count];
	uint32_t size = packet_body_size(packet);
	uint8_t *body = batch->buffer + batch->used;
	bool joins = batch->count > batch->sent && can_join(train - 1, packet, size);

	/* On AMD the kernel's copy is several times slower from just past a page's start. */
	if (!joins)
		body += -(uintptr_t)body % CACHE_LINE;
	if (body - batch->buffer + size > TRAIN_BUFFER_SIZE ||
	    (!joins && batch->count == TRAINS_PER_BATCH))
		return EAGAIN;
	/* Segmentation counts the IPv4 ID up from 0, and the ICRC covers it. */
	if (!packet_write_body(packet, body, joins ? train[-1].packets : 0))
		return EFAULT;
	if (joins) {
		train--;
	} else {
		*train = (struct train){ *packet->path, packet->local_qp, packet->headers.dest_qp,
					 .segment_size = size, .bodies = body };
		batch->count++;
	}
	train->packets++;
	train->size += size;
	batch->used = body + size - batch->buffer;
	return 0;
}
