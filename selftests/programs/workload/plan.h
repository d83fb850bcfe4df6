/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a connection does, as a function of the seed. Each direction is a series of rounds. A
 * round's last request consumes a receive, upon which the responder checks its memory.
 */
#pragma once

#include "../common/queue_pair.h"
#include "base/newer_verbs.h"
#include "unit/support/seeded.h"

enum {
	MAX_REQUESTS = 32, /* in a round */
	MAX_SEND = 5000,
	MAX_INLINE = 128,
};

enum service {
	RC,
	XRC,
	UC,
	UD,
	SERVICES
};

/* Each service has those up to some point. */
enum operation {
	SEND,
	SEND_IMMEDIATE,
	WRITE,
	WRITE_IMMEDIATE,
	READ,
	FETCH_ADD,
	COMPARE_SWAP,
	ATOMIC_WRITE,
	FLUSH,
	SEND_INVALIDATE,
	BIND,
	INVALIDATE,
	OPERATIONS
};

struct operation_info {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode completion;
	bool sends, writes, has_immediate, fetches_word;
};

extern const struct operation_info operations[OPERATIONS];
extern const char *const service_names[SERVICES];

struct plan {
	uint64_t seed;
	unsigned int number, threads[2];
	enum service service;
	enum ibv_mtu mtu;
	uint32_t psn, rnr_retry, max_rd_atomic;
	unsigned int rounds;
	/* If not 0, that side destroys its QP as soon as it has posted this round. */
	unsigned int quits_in[2];
	bool shares_receives[2], has_window[2];
};

struct request {
	enum operation operation;
	unsigned int flags;
	uint32_t length, immediate;
	/* In each side's region. The requester holds the bytes from `cut` on before the others. */
	uint32_t local, remote, cut;
	/* What it carries or must fetch. NULL for a READ of memory that nothing has written. */
	const uint8_t *data;
	uint64_t operand, swap, fetched;
};

/* All of a round's atomics act on the first word of the responder's region. */
struct round {
	unsigned int number, count;
	uint32_t extent;
	uint64_t first_word, last_word;
	bool through_window;
	struct request requests[MAX_REQUESTS];
};

static inline bool is_reliable(const struct plan *plan)
{
	return plan->service == RC || plan->service == XRC;
}

static inline bool side_sends(const struct plan *plan, int side)
{
	return plan->service != XRC || side == 0;
}

static inline bool consumes_receive(const struct request *request)
{
	return operations[request->operation].sends || operations[request->operation].has_immediate;
}

/* A generator of its own for each purpose. */
uint64_t derive_seed(uint64_t seed, uint64_t purpose);

/* Every byte that is sent, and every byte around it, is a copy from this pool. */
void noise_init(uint64_t seed);
uint32_t noise_pick(uint64_t *random);
const uint8_t *noise_at(uint32_t place);

void plan_connection(struct plan *plan, uint64_t seed, unsigned int number, unsigned int processes,
		     unsigned int hosts);
void plan_round(struct round *round, const struct plan *plan, int sender, unsigned int number);
