/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The storage of a work queue: entries of one size, under indexes that run on. */
#pragma once

#include <stdlib.h>

#include "base/util.h"

struct ring {
	uint8_t *entries;
	uint32_t stride;
	uint32_t mask;
	uint32_t head, tail;
};

static inline bool ring_init(struct ring *ring, uint32_t capacity, size_t entry_size)
{
	uint32_t size = capacity > 1 ? 2U << (31 - __builtin_clz(capacity - 1)) : 1;

	*ring = (struct ring){ .stride = roundup(entry_size, sizeof(uint64_t)), .mask = size - 1 };
	ring->entries = reallocarray(NULL, size, ring->stride);
	return ring->entries;
}

static inline void *ring_at(const struct ring *ring, uint32_t index)
{
	return ring->entries + (size_t)(index & ring->mask) * ring->stride;
}

static inline uint32_t ring_count(const struct ring *ring)
{
	return ring->tail - ring->head;
}
