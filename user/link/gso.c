/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/gso.h"

#include <errno.h>
#include <string.h>

#include "base/apart.h"

static bool can_join(const struct gso_buffer *gso, const struct tx_packet *packet, uint32_t size,
		     uint32_t most_bytes)
{
	return gso->local_qp == packet->local_qp && gso->dest_qp == packet->headers.dest_qp &&
	       size <= gso->segment_size && !gso->ended && gso->packets < XROCE_MAX_GSO_PACKETS &&
	       gso->packets * gso->segment_size + size <=
		       (most_bytes ?: (uint32_t)XROCE_MAX_GSO_FRAME - gso->path.header_size) &&
	       !memcmp(&gso->path, packet->path, sizeof(gso->path));
}

int gso_batch_add(struct gso_batch *batch, const struct tx_packet *packet)
{
	struct gso_buffer *gso = &batch->buffers[batch->count];
	uint32_t size = packet_body_size(packet);
	uint8_t *end = batch->bytes + batch->used;
	bool joins =
		batch->count > batch->sent && can_join(gso - 1, packet, size, batch->most_bytes);
	/* On AMD the kernel's copy is several times slower from just past a page's start. */
	uint8_t *body = joins ? gso[-1].bodies + (size_t)gso[-1].packets * gso[-1].segment_size
			      : end + -(uintptr_t)end % CACHE_LINE_SIZE;

	if (body - batch->bytes + size > GSO_BATCH_BYTES ||
	    (!joins && batch->count == GSO_BUFFERS_PER_BATCH))
		return EAGAIN;
	/* Segmentation counts the IPv4 ID up from 0, and the ICRC covers it. */
	if (!packet_write_body(packet, body, joins ? gso[-1].packets : 0))
		return EFAULT;
	if (joins) {
		gso--;
		if (gso->padded)
			padding_fill(body - gso->segment_size, gso->segment_size - (body - end),
				     gso->segment_size);
	} else {
		*gso = (struct gso_buffer){
			*packet->path,		 packet->local_qp,
			packet->headers.dest_qp, .segment_size = packet->slot_size ?: size,
			.bodies = body,		 .padded = packet->slot_size
		};
		batch->count++;
	}
	gso->packets++;
	gso->ended = (gso->padded ? packet->slot_size : size) != gso->segment_size;
	gso->size = body + size - gso->bodies;
	batch->used = body + size - batch->bytes;
	return 0;
}

uint32_t gso_body_size(const struct gso_buffer *gso, uint32_t nth)
{
	uint32_t offset = nth * gso->segment_size;

	if (nth == gso->packets - 1)
		return gso->size - offset;
	return gso->padded ? padding_strip(gso->bodies + offset, gso->segment_size)
			   : gso->segment_size;
}
