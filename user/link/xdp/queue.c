/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/xdp/queue.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "base/descriptors.h"
#include "link/xdp/layout.h"

enum {
	CHUNKS_PER_FRAME = howmany(XROCE_MAX_FRAME, CHUNK_SIZE)
};

static uint8_t *map(struct queue *queue, int fd, size_t size, off_t offset)
{
	void *start =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, offset);

	if (start == MAP_FAILED)
		return NULL;
	queue->mappings[queue->mapping_count++] = (struct mapping){ start, size };
	return start;
}

/* A macro, because producer and consumer rings are two types with the same members. */
#define MAP_RING(queue, name, offsets, entries, entry_size, page)                     \
	({                                                                            \
		uint8_t *base = map(queue, (queue)->socket,                           \
				    (offsets).desc + (entries) * (entry_size), page); \
                                                                                      \
		if (base)                                                             \
			(queue)->name = (typeof((queue)->name)){                      \
				.mask = (entries)-1,                                  \
				.size = (entries),                                    \
				.producer = (__u32 *)(base + (offsets).producer),     \
				.consumer = (__u32 *)(base + (offsets).consumer),     \
				.ring = base + (offsets).desc,                        \
			};                                                            \
		base != NULL;                                                         \
	})

static int map_all(struct queue *queue, int umem)
{
	struct xdp_mmap_offsets offsets;
	socklen_t size = sizeof(offsets);

	if (getsockopt(queue->socket, SOL_XDP, XDP_MMAP_OFFSETS, &offsets, &size))
		return errno;
	queue->umem = map(queue, umem, UMEM_SIZE, 0);
	if (!queue->umem ||
	    !MAP_RING(queue, rx, offsets.rx, RX_RING_SIZE, sizeof(struct xdp_desc),
		      XDP_PGOFF_RX_RING) ||
	    !MAP_RING(queue, tx, offsets.tx, TX_CHUNKS, sizeof(struct xdp_desc),
		      XDP_PGOFF_TX_RING) ||
	    !MAP_RING(queue, fill, offsets.fr, FILL_RING_SIZE, sizeof(__u64),
		      XDP_UMEM_PGOFF_FILL_RING) ||
	    !MAP_RING(queue, completions, offsets.cr, COMPLETION_RING_SIZE, sizeof(__u64),
		      XDP_UMEM_PGOFF_COMPLETION_RING))
		return errno;
	return 0;
}

static void refill(struct queue *queue, uint64_t address)
{
	*xsk_ring_prod__fill_addr(&queue->fill, queue->fill.cached_prod++) = address;
}

static void publish(struct xsk_ring_prod *ring)
{
	__atomic_store_n(ring->producer, ring->cached_prod, __ATOMIC_RELEASE);
}

/*
 * In copy mode the kernel takes chunks in order and never writes their headroom. So they overlap by
 * that much, and the segments of a large frame land back to back, with no need to join them.
 *
 * Every place in the fill ring is first given a cold chunk, which makes the queue deep. When we
 * have read the chunk of one place, the place HOT_CHUNKS further on gets a hot one instead.
 * Whichever of the two the kernel finds there is free. So it writes to memory that is in the cache
 * for as long as we keep up, and to the rest only under a backlog.
 */
static void offer_cold_chunk(struct queue *queue)
{
	refill(queue, (uint64_t)(HOT_CHUNKS + queue->next_cold) * CHUNK_ROOM);
	queue->next_cold = queue->next_cold + 1 == COLD_CHUNKS ? 0 : queue->next_cold + 1;
}

static void offer_hot_chunk(struct queue *queue, uint32_t place)
{
	__atomic_store_n(xsk_ring_prod__fill_addr(&queue->fill, place),
			 (uint64_t)(place % HOT_CHUNKS) * CHUNK_ROOM, __ATOMIC_RELEASE);
}

/* The frames before rx.cached_cons have been read. */
static void give_back(struct queue *queue, uint32_t first)
{
	for (uint32_t place = first; place != queue->rx.cached_cons; place++) {
		if (queue->zero_copy) {
			refill(queue, xsk_ring_cons__rx_desc(&queue->rx, place)->addr);
			continue;
		}
		offer_hot_chunk(queue, place + HOT_CHUNKS);
		offer_cold_chunk(queue);
	}
}

int queue_open(struct queue *queue, const struct queue_fds *fds, bool zero_copy)
{
	/* Not as a whole, which would touch every page of it. */
	memset(queue, 0, offsetof(struct queue, joined));
	queue->socket = fds->socket;
	queue->zero_copy = zero_copy;

	int error = map_all(queue, fds->umem);

	descriptor_close(fds->umem);
	if (error)
		return error;
	for (uint64_t i = 0; zero_copy && i < RX_RING_SIZE; i++)
		refill(queue, i * CHUNK_SIZE);
	for (uint32_t i = 0; !zero_copy && i < COLD_CHUNKS; i++)
		offer_cold_chunk(queue);
	publish(&queue->fill);
	return 0;
}

void queue_close(struct queue *queue)
{
	for (unsigned int i = 0; i < queue->mapping_count; i++)
		munmap(queue->mappings[i].start, queue->mappings[i].size);
	descriptor_close(queue->socket);
}

/* Takes the descriptors of one frame. The kernel publishes none of them before the last. */
static const uint8_t *take_frame(struct queue *queue, size_t *size)
{
	const struct xdp_desc *segment;
	const uint8_t *frame = NULL;
	size_t total = 0;

	do {
		segment = xsk_ring_cons__rx_desc(&queue->rx, queue->rx.cached_cons++);

		const uint8_t *bytes = queue->umem + xsk_umem__add_offset_to_addr(segment->addr);

		if (!frame) {
			frame = bytes;
		} else if (frame + total != bytes &&
			   total + segment->len <= sizeof(queue->joined)) {
			if (frame != queue->joined)
				frame = memcpy(queue->joined, frame, total);
			memcpy(queue->joined + total, bytes, segment->len);
		}
		total += segment->len;
	} while (segment->options & XSK_CONTINUED &&
		 queue->rx.cached_cons != queue->rx.cached_prod);

	*size = total <= sizeof(queue->joined) ? total : 0;
	return frame;
}

unsigned int queue_receive(struct queue *queue, unsigned int budget, frame_handler *handler,
			   void *context)
{
	struct xsk_ring_cons *rx = &queue->rx;
	unsigned int packets = 0;

	rx->cached_prod = __atomic_load_n(rx->producer, __ATOMIC_ACQUIRE);
	while (packets < budget && rx->cached_cons != rx->cached_prod) {
		uint32_t first = rx->cached_cons;
		size_t size;
		const uint8_t *frame = take_frame(queue, &size);

		packets += handler(context, frame, size);
		give_back(queue, first);
	}
	if (packets) {
		__atomic_store_n(rx->consumer, rx->cached_cons, __ATOMIC_RELEASE);
		publish(&queue->fill);
	}
	return packets;
}

static uint64_t tx_address(const struct queue *queue)
{
	return TX_AREA + (uint64_t)(queue->tx.cached_prod % TX_CHUNKS) * CHUNK_SIZE;
}

static void reap_completions(struct queue *queue)
{
	uint32_t completed = __atomic_load_n(queue->completions.producer, __ATOMIC_ACQUIRE);
	/* The kernel may show that a frame is complete before it shows that it took it. */
	int32_t kept = (int32_t)(__atomic_load_n(queue->tx.consumer, __ATOMIC_ACQUIRE) - completed);

	__atomic_store_n(queue->completions.consumer, completed, __ATOMIC_RELEASE);
	queue->written_off = MIN(queue->written_off, (uint32_t)MAX(kept, 0));
	queue->tx_done = completed + queue->written_off;
}

void queue_write_off(struct queue *queue)
{
	uint32_t completed = __atomic_load_n(queue->completions.producer, __ATOMIC_RELAXED);

	if (completed == queue->completed_at_last_look) {
		queue->written_off = COMPLETION_RING_SIZE - TX_CHUNKS;
		reap_completions(queue);
	}
	queue->completed_at_last_look = completed;
}

static bool has_room(const struct queue *queue)
{
	return queue->tx.cached_prod - queue->tx_done <= TX_CHUNKS - CHUNKS_PER_FRAME;
}

uint8_t *queue_next_frame(const struct queue *queue)
{
	return queue->umem + tx_address(queue);
}

uint8_t *queue_reserve(struct queue *queue)
{
	if (!has_room(queue))
		reap_completions(queue);
	return has_room(queue) ? queue_next_frame(queue) : NULL;
}

void queue_commit(struct queue *queue, uint32_t size)
{
	for (uint64_t address = tx_address(queue); size; address += CHUNK_SIZE) {
		uint32_t part = MIN(size, CHUNK_SIZE);

		size -= part;
		*xsk_ring_prod__tx_desc(&queue->tx, queue->tx.cached_prod++) =
			(struct xdp_desc){ address, part, size ? XSK_CONTINUED : 0 };
	}
}

unsigned int queue_flush(struct queue *queue)
{
	unsigned int dropped = 0;
	uint32_t before;

	publish(&queue->tx);
	/* A call sends 32 frames at most, and stops at the first that is dropped. */
	do {
		before = __atomic_load_n(queue->tx.consumer, __ATOMIC_RELAXED);
		dropped += syscall(SYS_sendto, queue->socket, NULL, 0UL, MSG_DONTWAIT, NULL, 0UL) <
				   0 &&
			   errno == EBUSY;
	} while (queue_has_unsent(queue) &&
		 before != __atomic_load_n(queue->tx.consumer, __ATOMIC_RELAXED));
	return dropped;
}
