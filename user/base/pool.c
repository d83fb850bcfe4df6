/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/pool.h"

#include <errno.h>
#include <sys/mman.h>

enum {
	LARGEST_STEP = 1024
};

struct pool_chunk {
	struct pool_chunk *next;
	size_t count, used;
	max_align_t items[];
};

static size_t chunk_size(const struct pool *pool, size_t count)
{
	return sizeof(struct pool_chunk) + count * pool->item_size;
}

int pool_reserve(struct pool *pool, size_t count)
{
	if (count <= pool->capacity)
		return 0;

	size_t step = MAX(count - pool->capacity, MIN(4 * pool->capacity, LARGEST_STEP));
	/* Not malloc(): its neighbours, or a huge page, would make the unused items resident. */
	struct pool_chunk *chunk = mmap(NULL, chunk_size(pool, step), PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (chunk == MAP_FAILED)
		return ENOMEM;
	madvise(chunk, chunk_size(pool, step), MADV_NOHUGEPAGE);
	/* A mapping's first page fault takes the lock of the whole memory map, so it is made here.
	 */
	*chunk = (struct pool_chunk){ pool->chunks, .count = step };
	pool->chunks = chunk;
	pool->capacity += step;
	return 0;
}

void pool_free(struct pool *pool)
{
	for (struct pool_chunk *chunk = pool->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		munmap(chunk, chunk_size(pool, chunk->count));
	}
	*pool = (struct pool){ .item_size = pool->item_size };
}

void *pool_take(struct pool *pool)
{
	void **item = pool->spare;

	if (item) {
		pool->spare = *item;
		return item;
	}
	for (struct pool_chunk *chunk = pool->chunks; chunk; chunk = chunk->next)
		if (chunk->used < chunk->count)
			return (uint8_t *)chunk->items + chunk->used++ * pool->item_size;
	return NULL;
}

void pool_give(struct pool *pool, void *item)
{
	*(void **)item = pool->spare;
	pool->spare = item;
}
