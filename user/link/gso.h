/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A GSO buffer is a run of packets from one QP to another that crosses the kernel as one UDP
 * datagram, and is segmented late or never. Users know it as a "train", in options and counters.
 */
#pragma once

#include "wire/packet.h"

enum {
	GSO_BUFFERS_PER_BATCH = 32,
	GSO_BATCH_BYTES = 72 << 10
};

/* Every packet takes segment_size bytes, but the last may be shorter. */
struct gso_buffer {
	struct path path;
	uint32_t local_qp, dest_qp;
	uint32_t packets;
	uint32_t segment_size;
	uint32_t size; /* of all the bodies */
	uint8_t *bodies;
	bool padded; /* see padding.h */
	bool ended; /* by a shorter packet */
};

/* The size of the nth packet's body, which starts at nth * segment_size. */
uint32_t gso_body_size(const struct gso_buffer *gso, uint32_t nth);

struct gso_batch {
	unsigned int sent, count; /* the GSO buffers between these two wait */
	uint32_t used;
	uint32_t most_bytes; /* of one GSO buffer's bodies; 0 for all that a frame holds */
	struct gso_buffer buffers[GSO_BUFFERS_PER_BATCH];
	uint8_t bytes[GSO_BATCH_BYTES];
};

/* Returns 0, EAGAIN when the batch must be sent first, or EFAULT. */
int gso_batch_add(struct gso_batch *batch, const struct tx_packet *packet);

static inline void gso_batch_clear(struct gso_batch *batch)
{
	batch->sent = batch->count = batch->used = 0;
}
