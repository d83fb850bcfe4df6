/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/capture_ring.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"

#define WRITER_PATIENCE SECOND

struct capture_ring *capture_ring_map(int memfd)
{
	void *ring = mmap(NULL, sizeof(struct capture_ring), PROT_READ | PROT_WRITE, MAP_SHARED,
			  memfd, 0);

	if (ring == MAP_FAILED)
		return NULL;
	/* A core dump would fill its holes. */
	madvise(ring, sizeof(struct capture_ring), MADV_DONTDUMP);
	return ring;
}

void capture_ring_unmap(struct capture_ring *ring)
{
	munmap(ring, sizeof(*ring));
}

static bool reserve(struct capture_ring *ring, uint64_t *place)
{
	*place = __atomic_load_n(&ring->head, __ATOMIC_RELAXED);
	while ((int64_t)(*place - __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE)) <
	       CAPTURE_RING_SLOTS)
		if (__atomic_compare_exchange_n(&ring->head, place, *place + 1, true,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return true;
	return false;
}

void capture_ring_add(struct capture_ring *ring, const struct path *path, const uint8_t *body,
		      uint32_t size, uint16_t ip_id, bool outgoing)
{
	uint64_t place;

	if (path->header_size + size > XROCE_MAX_FRAME || !reserve(ring, &place)) {
		__atomic_add_fetch(&ring->missed, 1, __ATOMIC_RELAXED);
		return;
	}

	struct capture_slot *slot = &ring->slots[place % CAPTURE_RING_SLOTS];
	struct xroce_capture_record *record = (void *)slot->record;

	/* As a GSO buffer of one packet, so that the reader works out the UDP checksum. */
	*record = (struct xroce_capture_record){
		.time = clock_now(),
		.length = path->header_size + size,
		.gso_size = size,
		.outgoing = outgoing,
		.verdict = outgoing ? VERDICT_guard_sent : VERDICT_xdp_delivered,
	};
	path_write_header(path, record->frame, size, ip_id);
	memcpy(record->frame + path->header_size, body, size);
	__atomic_store_n(&slot->written, place + 1, __ATOMIC_RELEASE);
}

static void advance(struct capture_ring *ring, struct capture_reader *reader)
{
	reader->stalled_since = 0;
	__atomic_store_n(&ring->tail, ring->tail + 1, __ATOMIC_RELEASE);
}

const struct xroce_capture_record *capture_ring_next(struct capture_ring *ring,
						     struct capture_reader *reader)
{
	const struct xroce_capture_record *record = (void *)reader->copy.record;

	while (ring->tail != __atomic_load_n(&ring->head, __ATOMIC_RELAXED)) {
		const struct capture_slot *slot = &ring->slots[ring->tail % CAPTURE_RING_SLOTS];

		if (__atomic_load_n(&slot->written, __ATOMIC_ACQUIRE) == ring->tail + 1) {
			reader->copy = *slot;
			advance(ring, reader);
			if (record->length <= XROCE_MAX_FRAME &&
			    record->verdict < XROCE_VERDICT_COUNT)
				return record;
		} else {
			reader->stalled_since = reader->stalled_since ?: clock_now();
			if (clock_now() - reader->stalled_since < WRITER_PATIENCE)
				return NULL;
			advance(ring, reader);
		}
		__atomic_add_fetch(&ring->missed, 1, __ATOMIC_RELAXED);
	}
	return NULL;
}
