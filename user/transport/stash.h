/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Packets that came ahead of their turn, kept so that the peer need not send them again. */
#pragma once

#include "base/list.h"
#include "base/pool.h"
#include "wire/packet.h"

/* When it is used up, the oldest packet makes room. */
struct stash_store {
	struct pool buffers;
	struct list by_age;
};

/* Shared by all of an engine's stashes. */
struct stash_pool {
	struct stash_store near;
	struct stash_store far; /* only a long path's window reaches it, and makes it take memory */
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
		const struct rx_packet *packet, uint64_t now);

/* Drops what is before expected, and gives the first of the rest: its headers and payload only. */
const struct rx_packet *stash_peek(struct stash *stash, uint32_t expected);

/* The packet stays readable until the next stash_keep(). */
void stash_drop_first(struct stash *stash);
void stash_clear(struct stash *stash);
