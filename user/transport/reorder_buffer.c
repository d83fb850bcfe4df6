/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/reorder_buffer.h"

#include <string.h>

#include "base/user_memory.h"
#include "transport/congestion.h"
#include "transport/psn.h"

#define LONG_PATH MILLISECOND /* for a round trip */

enum {
	NEAR_PACKETS = 1024,
	FAR_PACKETS = 8192
};

struct kept_packet {
	struct list in_buffer;
	struct list in_pool;
	struct reorder_store *store;
	uint64_t arrival;
	struct rx_packet packet;
	uint8_t payload[XROCE_MAX_MTU];
};

static void store_init(struct reorder_store *store)
{
	store->buffers = (struct pool){ .item_size = sizeof(struct kept_packet) };
	list_init(&store->by_age);
}

void reorder_pool_init(struct reorder_pool *pool)
{
	store_init(&pool->near);
	store_init(&pool->far);
}

int reorder_pool_reserve(struct reorder_pool *pool)
{
	int error = pool_reserve(&pool->near.buffers, NEAR_PACKETS);

	return error ?: pool_reserve(&pool->far.buffers, FAR_PACKETS);
}

void reorder_pool_free(struct reorder_pool *pool)
{
	pool_free(&pool->near.buffers);
	pool_free(&pool->far.buffers);
}

static struct kept_packet *unlink_packet(struct kept_packet *kept)
{
	list_remove(&kept->in_buffer);
	list_remove(&kept->in_pool);
	return kept;
}

static struct kept_packet *take_buffer(struct reorder_store *store)
{
	struct kept_packet *kept =
		pool_take(&store->buffers)
			?: unlink_packet(list_first(&store->by_age, struct kept_packet, in_pool));

	kept->store = store;
	list_init(&kept->in_buffer);
	list_append(&store->by_age, &kept->in_pool);
	return kept;
}

static void give_back(struct kept_packet *kept)
{
	pool_give(&kept->store->buffers, unlink_packet(kept));
}

/* An adapter may be far ahead on a short path too, but it soon goes back. */
static bool path_is_long(const struct reorder_buffer *buffer, int32_t ahead, uint64_t now)
{
	return ahead > WINDOW_SHORT_PATH && !list_empty(&buffer->packets) &&
	       now - list_first(&buffer->packets, struct kept_packet, in_buffer)->arrival >
		       LONG_PATH;
}

static int32_t distance_past(const struct list *node, uint32_t psn)
{
	return psn_distance(container_of(node, struct kept_packet, in_buffer)->packet.headers.psn,
			    psn);
}

void reorder_buffer_keep(struct reorder_pool *pool, struct reorder_buffer *buffer,
			 uint32_t expected, const struct rx_packet *packet, uint64_t now)
{
	uint32_t psn = packet->headers.psn;
	int32_t ahead = psn_distance(expected, psn);
	bool far = path_is_long(buffer, ahead, now);

	if (ahead > (far ? FAR_PACKETS : NEAR_PACKETS))
		return;
	/* The search for its place begins at the end, and must stay short. */
	if (!list_empty(&buffer->packets) &&
	    distance_past(buffer->packets.prev, psn) < -NEAR_PACKETS)
		return;

	struct kept_packet *kept = take_buffer(far ? &pool->far : &pool->near);
	struct list *before = buffer->packets.prev;

	while (before != &buffer->packets && distance_past(before, psn) < 0)
		before = before->prev;
	if ((before != &buffer->packets && !distance_past(before, psn)) ||
	    !user_memory_copy(kept->payload, packet->payload, packet->length)) {
		give_back(kept);
		return;
	}
	list_append(before->next, &kept->in_buffer);
	kept->arrival = now;
	kept->packet = *packet;
	kept->packet.source_mac = kept->packet.network_header = NULL;
	kept->packet.payload = kept->payload;
}

void reorder_buffer_drop_first(struct reorder_buffer *buffer)
{
	give_back(list_first(&buffer->packets, struct kept_packet, in_buffer));
}

const struct rx_packet *reorder_buffer_peek(struct reorder_buffer *buffer, uint32_t expected)
{
	while (!list_empty(&buffer->packets)) {
		if (distance_past(buffer->packets.next, expected) <= 0)
			return &list_first(&buffer->packets, struct kept_packet, in_buffer)->packet;
		reorder_buffer_drop_first(buffer);
	}
	return NULL;
}

void reorder_buffer_clear(struct reorder_buffer *buffer)
{
	while (!list_empty(&buffer->packets))
		reorder_buffer_drop_first(buffer);
}
