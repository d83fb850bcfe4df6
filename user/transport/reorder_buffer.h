/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Packets that came ahead of their turn, kept so that the peer need not send them again. */
#pragma once

#include "base/list.h"
#include "base/pool.h"
#include "wire/packet.h"

/* When it is used up, the oldest packet makes room. */
struct reorder_store {
	struct pool buffers;
	struct list by_age;
};

/* Shared by all of an engine's reorder buffers. */
struct reorder_pool {
	struct reorder_store near;
	struct reorder_store
		far; /* only a long path's window reaches it, and makes it take memory */
};

/* In order of PSN. */
struct reorder_buffer {
	struct list packets;
};

void reorder_pool_init(struct reorder_pool *pool);
/* Before the first reorder_buffer_keep(). Returns 0 or ENOMEM. */
int reorder_pool_reserve(struct reorder_pool *pool);
void reorder_pool_free(struct reorder_pool *pool);

/* Does nothing with a packet that is there already, or that is too far beyond expected. */
void reorder_buffer_keep(struct reorder_pool *pool, struct reorder_buffer *buffer,
			 uint32_t expected, const struct rx_packet *packet, uint64_t now);

/* Drops what is before expected, and gives the first of the rest: its headers and payload only. */
const struct rx_packet *reorder_buffer_peek(struct reorder_buffer *buffer, uint32_t expected);

/* The packet stays readable until the next reorder_buffer_keep(). */
void reorder_buffer_drop_first(struct reorder_buffer *buffer);
void reorder_buffer_clear(struct reorder_buffer *buffer);
