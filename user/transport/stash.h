/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Packets that came ahead of their turn, kept so that the peer need not send them again. */
#pragma once

#include "base/list.h"
#include "base/pool.h"
#include "wire/packet.h"

/* Shared by all of an engine's stashes. When it is used up, the oldest packet makes room. */
struct stash_pool {
	struct pool buffers;
	struct list by_age;
};

/* In order of PSN. */
struct stash {
	struct list packets;
};

void stash_pool_init(struct stash_pool *pool);
/* Before the first stash_keep(). Returns 0 or ENOMEM. */
int stash_pool_reserve(struct stash_pool *pool);
void stash_pool_free(struct stash_pool *pool);

/* Does nothing with a packet that is there already, or that is too far beyond expected. */
void stash_keep(struct stash_pool *pool, struct stash *stash, uint32_t expected,
		const struct rx_packet *packet);

/* Drops what is before expected, and gives the first of the rest: its headers and payload only. */
const struct rx_packet *stash_peek(struct stash_pool *pool, struct stash *stash, uint32_t expected);

/* The packet stays readable until the next stash_keep(). */
void stash_drop_first(struct stash_pool *pool, struct stash *stash);
void stash_clear(struct stash_pool *pool, struct stash *stash);
