/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies a frame to the capture's ring. */
#pragma once

#include "frame.h"

static __always_inline bool capture_in(void *ring, __u32 room, void *context,
				       const struct xroce_capture_record *header)
{
	struct xroce_capture_record *record = bpf_ringbuf_reserve(ring, sizeof(*record) + room, 0);
	__u64 length = header->length;

	if (!record)
		return false;
	*record = *header;
	record->time = bpf_ktime_get_ns();
	if (!within(&length, ETH_HLEN, room) || load_bytes(context, 0, record->frame, length)) {
		bpf_ringbuf_discard(record, 0);
		return false;
	}
	bpf_ringbuf_submit(record, 0);
	return true;
}

/* A reservation's size must be a constant, so records come in a few sizes. */
static __always_inline bool capture_to(void *ring, void *context,
				       const struct xroce_capture_record *header)
{
	if (header->length <= 256)
		return capture_in(ring, 256, context, header);
	if (header->length <= 1536)
		return capture_in(ring, 1536, context, header);
	if (header->length <= XROCE_MAX_FRAME)
		return capture_in(ring, XROCE_MAX_FRAME, context, header);
	if (header->length <= 16384)
		return capture_in(ring, 16384, context, header);
	return capture_in(ring, XROCE_CAPTURE_MAX_LENGTH, context, header);
}

static __always_inline void capture(void *context, const struct xroce_capture_record *header)
{
	void *ring = only_value(&xroce_capture);

	if (!ring || capture_to(ring, context, header))
		return;

	__u64 *missed = only_value(&xroce_missed);

	if (missed)
		__sync_fetch_and_add(missed, 1);
}
