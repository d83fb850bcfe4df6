/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A ring pair has one ring for each direction, in memory that two processes share. Neither trusts
 * the other: each keeps its own position, and takes from the other's only what it has checked.
 */
#pragma once

#include "wire/packet.h"
#include "xroce/directory.h"

enum {
	RECORD_ALIGNMENT = 64,
	/* The BTH, an XRCETH and an AtomicETH. */
	RECORD_MOST_HEADERS = 44,
};

enum record_kind {
	RECORD_PACKET, /* followed by its payload. It has no ICRC. */
	RECORD_LOAN, /* a packet with only its payload's address, within one process */
	RECORD_PATH, /* followed by the struct path of the next packets */
	RECORD_WRAP, /* the next one is at the ring's start */
};

enum record_flags {
	RECORD_BAD_ICRC = 1,
	RECORD_UDP_CHECKSUM = 2,
	/* Its barrier is new and marks only the time, which is in sent_at. */
	RECORD_TIMED_BARRIER = 4,
};

struct record {
	uint8_t kind, flags;
	uint16_t length; /* of the payload */
	/* The reader waits until a wake-up with this number has come by the ordinary link. */
	uint32_t barrier;
	union {
		const uint8_t *loan;
		uint64_t sent_at;
	};
	uint8_t headers[RECORD_MOST_HEADERS];
} __attribute__((aligned(RECORD_ALIGNMENT)));

/* Positions count bytes, and never go back. Each group has cache lines of its own. */
struct ring_ends {
	/* The writer's. */
	_Alignas(128) uint64_t head;
	uint64_t start; /* it skipped to here while the ring was empty */

	/* The reader's. */
	_Alignas(128) uint64_t tail;

	_Alignas(128) uint32_t is_read; /* set once the reader has mapped it */
	uint32_t wants_wakeup; /* set by a reader that goes to sleep, and cleared by the writer */
};

struct ring_pair_memory {
	struct ring_ends ends[2];
	_Alignas(4096) uint8_t bytes[2][XROCE_RING_SIZE];
};

_Static_assert(sizeof(struct record) == RECORD_ALIGNMENT, "a record is a cache line");
_Static_assert(sizeof(struct ring_pair_memory) == XROCE_RING_PAIR_SIZE,
	       "the daemon makes this much");

/* With what follows it. */
static inline uint32_t record_size(uint32_t length)
{
	return sizeof(struct record) + roundup(length, RECORD_ALIGNMENT);
}
