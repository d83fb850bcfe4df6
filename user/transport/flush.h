/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The FLUSH operation: a request that ends when the WRITEs before it have reached a given place. */
#pragma once

#include <string.h>

#include "base/newer_verbs.h"
#include "base/util.h"

/* struct ibv_send_wr has no member for a FLUSH, so this takes the place of its wr. */
struct flush_request {
	uint64_t address, length;
	uint32_t rkey;
	uint8_t placement; /* IBV_FLUSH_GLOBAL, IBV_FLUSH_PERSISTENT or both */
	uint8_t selectivity; /* IBV_FLUSH_RANGE or IBV_FLUSH_MR */
};

_Static_assert(sizeof(struct flush_request) <= sizeof((struct ibv_send_wr){ 0 }.wr), "it fits");

static inline void flush_request_store(struct ibv_send_wr *wr, struct flush_request flush)
{
	memcpy(&wr->wr, &flush, sizeof(flush));
}

static inline struct flush_request flush_request_load(const struct ibv_send_wr *wr)
{
	struct flush_request flush;

	memcpy(&flush, &wr->wr, sizeof(flush));
	return flush;
}

static inline bool flush_kind_is_known(uint8_t placement, uint8_t selectivity)
{
	return placement && placement <= (IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT) &&
	       selectivity <= IBV_FLUSH_MR;
}

static inline uint32_t flush_rights(uint8_t placement)
{
	return (placement & IBV_FLUSH_GLOBAL ? IBV_ACCESS_FLUSH_GLOBAL : 0) |
	       (placement & IBV_FLUSH_PERSISTENT ? IBV_ACCESS_FLUSH_PERSISTENT : 0);
}
