/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A capture's ring in shared memory, for packets that no BPF program sees. The links of many
 * processes write it without a lock, and one reader follows them.
 */
#pragma once

#include "wire/path.h"
#include "xroce/capture.h"

enum {
	CAPTURE_RING_SLOTS = 4096
};

struct capture_slot {
	_Alignas(64) uint64_t written; /* its place in the stream, plus one */
	_Alignas(struct xroce_capture_record)
		uint8_t record[sizeof(struct xroce_capture_record) + XROCE_MAX_FRAME];
};

struct capture_ring {
	union {
		struct {
			_Alignas(64) bool on;
			_Alignas(64) uint64_t head;
			uint64_t missed;
			_Alignas(64) uint64_t tail;
		};
		/* The slots start on a page of their own, so that they can be freed. */
		uint8_t largest_page[64 << 10];
	};
	struct capture_slot slots[CAPTURE_RING_SLOTS];
};

/* Leaves the memfd open. NULL with errno set. */
struct capture_ring *capture_ring_map(int memfd);
void capture_ring_unmap(struct capture_ring *ring);

static inline bool capture_ring_is_on(const struct capture_ring *ring)
{
	return __atomic_load_n(&ring->on, __ATOMIC_RELAXED);
}

/* Records a packet of any form, or counts it as missed. */
void capture_ring_add(struct capture_ring *ring, const struct path *path, const uint8_t *body,
		      uint32_t size, uint16_t ip_id, bool outgoing);

/* The reader's. It starts zeroed. */
struct capture_reader {
	uint64_t stalled_since;
	struct capture_slot copy;
};

/* The next record, or NULL. It passes over one whose writer has stopped in the middle. */
const struct xroce_capture_record *capture_ring_next(struct capture_ring *ring,
						     struct capture_reader *reader);
