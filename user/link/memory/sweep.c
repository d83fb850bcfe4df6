/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Gives back the pages of rings that have fallen idle. A reader looks only at what it has yet to
 * read, so the writer of an empty ring can free it at any time, and needs nobody's consent.
 */
#include <sys/mman.h>

#include "link/memory/private.h"

static bool has_pages(const struct writer *writer)
{
	return writer->head != writer->freed_head;
}

static bool is_idle(const struct writer *writer)
{
	return writer->head == writer->swept_head && load_tail(writer) == writer->head;
}

void memory_link_sweep(struct memory_link *link, uint64_t now)
{
	uint64_t next = NEVER;

	for (unsigned int i = 1; i < link->ring_pair_count; i++) {
		struct writer *writer = &link->ring_pairs[i]->writer;

		if (has_pages(writer) && is_idle(writer)) {
			madvise(writer->bytes, XROCE_RING_SIZE, MADV_REMOVE);
			writer->freed_head = writer->head;
			/* That took a while, so packets get a turn. The sweep is still due. */
			return;
		}
	}
	for (unsigned int i = 1; i < link->ring_pair_count; i++) {
		struct writer *writer = &link->ring_pairs[i]->writer;

		writer->swept_head = writer->head;
		if (has_pages(writer))
			next = now + SWEEP_INTERVAL;
	}
	link->sweep_at = next;
}
