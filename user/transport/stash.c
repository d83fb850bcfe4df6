/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/stash.h"

#include <string.h>

#include "transport/psn.h"

enum {
	POOL_PACKETS = 1024,
	FARTHEST_AHEAD = 1024
};

struct kept_packet {
	struct list in_stash;
	struct list in_pool;
	struct rx_packet packet;
	uint8_t payload[XROCE_MAX_MTU];
};

void stash_pool_init(struct stash_pool *pool)
{
	pool->buffers = (struct pool){ .item_size = sizeof(struct kept_packet) };
	list_init(&pool->by_age);
}

int stash_pool_reserve(struct stash_pool *pool)
{
	return pool_reserve(&pool->buffers, POOL_PACKETS);
}

void stash_pool_free(struct stash_pool *pool)
{
	pool_free(&pool->buffers);
}

static struct kept_packet *unlink_packet(struct kept_packet *kept)
{
	list_remove(&kept->in_stash);
	list_remove(&kept->in_pool);
	return kept;
}

static struct kept_packet *take_buffer(struct stash_pool *pool)
{
	return pool_take(&pool->buffers)
		       ?: unlink_packet(list_first(&pool->by_age, struct kept_packet, in_pool));
}

static void give_back(struct stash_pool *pool, struct kept_packet *kept)
{
	pool_give(&pool->buffers, unlink_packet(kept));
}

static int32_t distance_past(const struct list *node, uint32_t psn)
{
	return psn_distance(container_of(node, struct kept_packet, in_stash)->packet.headers.psn,
			    psn);
}

void stash_keep(struct stash_pool *pool, struct stash *stash, uint32_t expected,
		const struct rx_packet *packet)
{
	uint32_t psn = packet->headers.psn;

	if (psn_distance(expected, psn) > FARTHEST_AHEAD)
		return;

	struct kept_packet *kept = take_buffer(pool);

	list_init(&kept->in_stash);
	list_append(&pool->by_age, &kept->in_pool);

	struct list *before = stash->packets.prev;

	while (before != &stash->packets && distance_past(before, psn) < 0)
		before = before->prev;
	if (before != &stash->packets && !distance_past(before, psn)) {
		give_back(pool, kept);
		return;
	}
	list_append(before->next, &kept->in_stash);
	kept->packet = *packet;
	kept->packet.source_mac = kept->packet.network_header = NULL;
	kept->packet.payload = memcpy(kept->payload, packet->payload, packet->length);
}

void stash_drop_first(struct stash_pool *pool, struct stash *stash)
{
	give_back(pool, list_first(&stash->packets, struct kept_packet, in_stash));
}

const struct rx_packet *stash_peek(struct stash_pool *pool, struct stash *stash, uint32_t expected)
{
	while (!list_empty(&stash->packets)) {
		if (distance_past(stash->packets.next, expected) <= 0)
			return &list_first(&stash->packets, struct kept_packet, in_stash)->packet;
		stash_drop_first(pool, stash);
	}
	return NULL;
}

void stash_clear(struct stash_pool *pool, struct stash *stash)
{
	while (!list_empty(&stash->packets))
		stash_drop_first(pool, stash);
}
