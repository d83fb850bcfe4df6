/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "plan.h"

#include <string.h>

#include "board.h"

enum {
	NOISE_PLACES = 1 << 20,
	MAX_DATAGRAM = 1024,
	MAX_TRANSFER = 120000,
	MAX_GAP = 24,
	/* The largest round, and much to spare. */
	MAX_REGION = (MAX_REQUESTS + 1) * MAX_TRANSFER,
};

const struct operation_info operations[OPERATIONS] = {
	[SEND] = { "SEND", IBV_WR_SEND, .completion = IBV_WC_SEND, .sends = true },
	[SEND_IMMEDIATE] = { "SEND_WITH_IMM", IBV_WR_SEND_WITH_IMM, .completion = IBV_WC_SEND,
			     .sends = true, .has_immediate = true },
	[WRITE] = { "WRITE", IBV_WR_RDMA_WRITE, .completion = IBV_WC_RDMA_WRITE, .writes = true },
	[WRITE_IMMEDIATE] = { "WRITE_WITH_IMM", IBV_WR_RDMA_WRITE_WITH_IMM,
			      .completion = IBV_WC_RDMA_WRITE, .writes = true,
			      .has_immediate = true },
	[READ] = { "READ", IBV_WR_RDMA_READ, .completion = IBV_WC_RDMA_READ },
	[FETCH_ADD] = { "FETCH_AND_ADD", IBV_WR_ATOMIC_FETCH_AND_ADD,
			.completion = IBV_WC_FETCH_ADD, .fetches_word = true },
	[COMPARE_SWAP] = { "CMP_AND_SWP", IBV_WR_ATOMIC_CMP_AND_SWP, .completion = IBV_WC_COMP_SWAP,
			   .fetches_word = true },
	[ATOMIC_WRITE] = { "ATOMIC_WRITE", IBV_WR_ATOMIC_WRITE, .completion = IBV_WC_ATOMIC_WRITE },
	[FLUSH] = { "FLUSH", IBV_WR_FLUSH, .completion = IBV_WC_FLUSH },
	[SEND_INVALIDATE] = { "SEND_WITH_INV", IBV_WR_SEND_WITH_INV, .completion = IBV_WC_SEND,
			      .sends = true },
	[BIND] = { "BIND_MW", IBV_WR_BIND_MW, .completion = IBV_WC_BIND_MW },
	[INVALIDATE] = { "LOCAL_INV", IBV_WR_LOCAL_INV, .completion = IBV_WC_LOCAL_INV },
};

const char *const service_names[SERVICES] = { "RC", "XRC", "UC", "UD" };

static uint32_t noise[(NOISE_PLACES + MAX_REGION) / sizeof(uint32_t)];

/* The finalizer of SplitMix64, so that neighbouring purposes give unrelated sequences. */
uint64_t derive_seed(uint64_t seed, uint64_t purpose)
{
	seed += (purpose + 1) * 0x9e3779b97f4a7c15;
	seed = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9;
	seed = (seed ^ seed >> 27) * 0x94d049bb133111eb;
	return seed ^ seed >> 31;
}

void noise_init(uint64_t seed)
{
	for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
		noise[i] = seeded_next(&seed);
}

uint32_t noise_pick(uint64_t *random)
{
	return seeded_below(random, NOISE_PLACES);
}

const uint8_t *noise_at(uint32_t place)
{
	return (const uint8_t *)noise + place;
}

/* Process p runs on host p % hosts. Most connections join two hosts, if there are two. */
static void choose_threads(struct plan *plan, uint64_t *random, unsigned int processes,
			   unsigned int hosts)
{
	bool crosses = hosts > 1 && !seeded_one_in(random, 8);
	unsigned int *threads = plan->threads;

	do {
		threads[0] = seeded_below(random, processes * THREADS);
		threads[1] = seeded_below(random, processes * THREADS);
	} while (crosses && threads[0] / THREADS % hosts == threads[1] / THREADS % hosts);
}

void plan_connection(struct plan *plan, uint64_t seed, unsigned int number, unsigned int processes,
		     unsigned int hosts)
{
	static const enum service mix[] = { RC, RC, RC, RC, RC, XRC, UC, UD };
	uint64_t random = derive_seed(seed, number);

	*plan = (struct plan){ .seed = random, .number = number };
	choose_threads(plan, &random, processes, hosts);
	plan->service = mix[seeded_below(&random, ARRAY_SIZE(mix))];
	plan->mtu =
		seeded_one_in(&random, 4) ? IBV_MTU_256 + seeded_below(&random, 4) : IBV_MTU_4096;
	/* With equal PSNs and few rounds, an old connection's packet would fit a new one. */
	plan->psn = seeded_one_in(&random, 4) ? 0xffffff - seeded_below(&random, 500) : 0;
	plan->rounds = 1 + seeded_below(&random, seeded_one_in(&random, 4) ? 200 : 8);
	plan->max_rd_atomic = 1 + seeded_below(&random, 16);
	if (seeded_one_in(&random, 4))
		plan->quits_in[seeded_below(&random, 2)] = 1 + seeded_below(&random, plan->rounds);
	for (int side = 0; side < 2; side++) {
		plan->shares_receives[side] = plan->service != XRC && seeded_one_in(&random, 3);
		/* A window keeps a process to one lane, so few processes have any. */
		plan->has_window[side] =
			plan->service == RC && plan->threads[side] / THREADS % 4 == 3;
	}
	/* An SRQ can run dry, and its peers must then retry for ever. */
	plan->rnr_retry = 7;
	if (!plan->shares_receives[0] && !plan->shares_receives[1] && seeded_one_in(&random, 3))
		plan->rnr_retry = seeded_below(&random, 7);
}

static enum operation choose_operation(const struct plan *plan, uint64_t *random)
{
	if (plan->service == UD)
		return seeded_below(random, SEND_IMMEDIATE + 1);
	if (plan->service == UC)
		return seeded_below(random, WRITE_IMMEDIATE + 1);
	return seeded_below(random, (seeded_one_in(random, 2) ? READ : FLUSH) + 1);
}

static uint32_t choose_length(const struct plan *plan, enum operation operation, bool bulk,
			      uint64_t *random)
{
	uint32_t most = plan->service == UD		       ? MAX_DATAGRAM
			: bulk && !operations[operation].sends ? MAX_TRANSFER
							       : MAX_SEND;

	if (seeded_one_in(random, 16))
		return 256 * seeded_below(random, most / 256 + 1);
	return seeded_below(random, (bulk || seeded_one_in(random, 6) ? most : 200) + 1);
}

static void plan_atomic(struct round *round, struct request *request, uint64_t *random)
{
	uint64_t value = derive_seed(seeded_next(random), 0);

	request->length = sizeof(uint64_t);
	request->remote = request->cut = 0;
	request->fetched = round->last_word;
	request->operand = request->swap = value;
	if (request->operation == FETCH_ADD) {
		round->last_word += value;
	} else if (request->operation == ATOMIC_WRITE || seeded_one_in(random, 2)) {
		request->operand = round->last_word;
		round->last_word = value;
	}
}

static void add_request(struct round *round, const struct plan *plan, enum operation operation,
			bool bulk, uint64_t *random)
{
	const struct operation_info *info = &operations[operation];
	struct request *request = &round->requests[round->count++];

	*request = (struct request){ .operation = operation, .immediate = seeded_next(random) };
	request->length = choose_length(plan, operation, bulk, random);
	request->local = request->remote = round->extent + seeded_below(random, MAX_GAP);
	request->cut = seeded_one_in(random, 4) ? seeded_below(random, request->length) : 0;
	request->flags = seeded_one_in(random, 2) ? IBV_SEND_SIGNALED : 0;

	if (info->sends || info->writes) {
		request->data = noise_at(noise_pick(random));
		if (request->length <= MAX_INLINE && seeded_one_in(random, 2))
			request->flags |= IBV_SEND_INLINE;
	} else if (info->fetches_word || operation == ATOMIC_WRITE) {
		request->local = roundup(request->local, sizeof(uint64_t));
		plan_atomic(round, request, random);
	} else if (operation == READ && round->count > 1 &&
		   operations[request[-1].operation].writes) {
		request->remote = request[-1].remote;
		request->length = request[-1].length;
		request->data = request[-1].data;
		request->cut = 0;
	}
	round->extent = request->local + request->length;
}

void plan_round(struct round *round, const struct plan *plan, int sender, unsigned int number)
{
	uint64_t random = derive_seed(plan->seed, 2 * number + sender);
	unsigned int others = seeded_below(&random, MAX_REQUESTS);
	bool bulk = seeded_one_in(&random, 100);

	round->number = number;
	round->count = 0;
	round->extent = sizeof(uint64_t);
	round->first_word = round->last_word = derive_seed(random, 0);
	round->through_window = plan->has_window[!sender] && seeded_one_in(&random, 4);
	while (round->count < others)
		add_request(round, plan, choose_operation(plan, &random), bulk, &random);

	bool invalidates = round->through_window && seeded_one_in(&random, 2);

	add_request(round, plan, invalidates ? SEND_INVALIDATE : SEND_IMMEDIATE, false, &random);
	/* The responder changes its memory on this one, so every READ must be over. */
	round->requests[others].flags |=
		IBV_SEND_SIGNALED | (is_reliable(plan) ? IBV_SEND_FENCE : 0);
	round->extent += MAX_GAP;
}
