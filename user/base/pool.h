/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Items of one size, for code that must not allocate. Address space is reserved beforehand, and an
 * item takes memory only from its first use. The item that was given back last is the next taken.
 */
#pragma once

#include "base/util.h"

struct pool {
	size_t item_size; /* the rest starts as zero */
	size_t capacity;
	struct pool_chunk *chunks;
	void *spare;
};

/* Makes room for so many items in all. Returns 0 or ENOMEM. */
int pool_reserve(struct pool *pool, size_t count);
void pool_free(struct pool *pool);

/* Not cleared. NULL if all are in use. */
void *pool_take(struct pool *pool);
/* Overwrites only the item's first pointer. */
void pool_give(struct pool *pool, void *item);
