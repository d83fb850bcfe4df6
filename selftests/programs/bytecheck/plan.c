/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which requests are made, and where their bytes lie. */
#include <stdlib.h>
#include <sys/param.h>

#include "bytecheck.h"

enum {
	MAX_GUARD = 64,
	MAX_SLACK = 16,
	ROUND_BYTES = 1 << 20,
	CHAINED_SIZE_LIMIT = 64 << 10,
	/* UC has no flow control, so a round must fit in the receiver's ring or socket. */
	UNRELIABLE_ROUND_PACKETS = 64,
	SMALL_BUFFER_ROUND_PACKETS = 32, /* for 208 KiB */
	/* A frame's first segment has 3,840 bytes. With any headers, these sizes end around it. */
	SEGMENT_EDGE_FIRST = 3700,
	SEGMENT_EDGE_LAST = 3800,
	SEVERAL_PACKETS = 5000,
	LISTED_SIZES = 512,
};

static __thread struct {
	const struct options *options;
	uint64_t random;
	uint32_t max_size, round_bytes;
	uint32_t *sizes;
	enum ibv_wr_opcode opcodes[5];
	unsigned int size_count, opcode_count, next, rounds;
} plan;

static uint64_t random_word(void)
{
	return scramble(plan.random++);
}

static uint32_t random_below(uint32_t limit)
{
	return random_word() % limit;
}

static bool one_in(uint32_t n)
{
	return random_below(n) == 0;
}

static bool is_reliable(void)
{
	return plan.options->service == SERVICE_RC || plan.options->service == SERVICE_XRC;
}

size_t arena_size(const struct options *options)
{
	return (size_t)options->max_size + 2 * ROUND_BYTES;
}

static void add_sizes(uint32_t first, uint32_t last)
{
	for (uint32_t size = first; size <= MIN(last, plan.max_size); size++)
		plan.sizes[plan.size_count++] = size;
}

static void choose_sizes(unsigned int mtu)
{
	plan.sizes = made(calloc(LISTED_SIZES + plan.options->random_sizes, sizeof(*plan.sizes)));
	add_sizes(0, 20);
	add_sizes(MAX_INLINE - 1, MAX_INLINE + 1);
	add_sizes(1025, 1025);
	for (unsigned int packets = 1; packets <= 3; packets++)
		add_sizes(packets * mtu - 4, packets * mtu + 4);
	if (mtu > SEGMENT_EDGE_LAST) {
		add_sizes(SEGMENT_EDGE_FIRST, SEGMENT_EDGE_LAST);
		add_sizes(mtu + SEGMENT_EDGE_FIRST, mtu + SEGMENT_EDGE_LAST);
	}
	add_sizes(65535, 65537);
	for (unsigned int i = 0; i < plan.options->random_sizes; i++) {
		uint32_t scale = 16U << random_below(15);

		plan.sizes[plan.size_count++] = random_below(MIN(scale, plan.max_size) + 1);
	}
	add_sizes(ROUND_BYTES + 1, ROUND_BYTES + 1);
	add_sizes(plan.max_size, plan.max_size);
}

void plan_start(const struct options *options, unsigned int mtu, bool small_buffer)
{
	unsigned int packets = small_buffer ? SMALL_BUFFER_ROUND_PACKETS : UNRELIABLE_ROUND_PACKETS;

	plan.options = options;
	plan.random = scramble(options->seed);
	plan.round_bytes = is_reliable() ? ROUND_BYTES : packets * mtu;
	plan.max_size = options->max_size;
	if (!is_reliable())
		plan.max_size = MIN(plan.max_size, plan.round_bytes);
	if (options->service == SERVICE_UD)
		plan.max_size = MIN(plan.max_size, mtu);
	choose_sizes(mtu);

	plan.opcodes[plan.opcode_count++] = IBV_WR_SEND;
	plan.opcodes[plan.opcode_count++] = IBV_WR_SEND_WITH_IMM;
	if (options->service != SERVICE_UD) {
		plan.opcodes[plan.opcode_count++] = IBV_WR_RDMA_WRITE;
		plan.opcodes[plan.opcode_count++] = IBV_WR_RDMA_WRITE_WITH_IMM;
	}
	if (is_reliable())
		plan.opcodes[plan.opcode_count++] = IBV_WR_RDMA_READ;
}

static struct extent allot(struct round *round, enum side side, uint32_t size, bool may_scatter)
{
	struct extent extent = { .side = side };
	unsigned int pieces =
		may_scatter && one_in(2) ? 1 + random_below(most_pieces(plan.options)) : 1;

	for (; size; pieces--) {
		uint32_t length = pieces == 1 ? size : 1 + random_below(MAX(size / pieces, 1) * 2);

		length = MIN(length, size);
		extent.pieces[extent.count].offset = round->used[side];
		extent.pieces[extent.count++].length = length;
		round->used[side] += length + 1 + random_below(MAX_GUARD);
		size -= length;
	}
	return extent;
}

static struct extent allot_word(struct round *round, enum side side)
{
	round->used[side] = roundup(round->used[side], sizeof(uint64_t));
	return allot(round, side, sizeof(uint64_t), false);
}

/* A receive may be longer than its message, and the rest must stay as it was. */
static struct extent allot_receive(struct round *round, uint32_t size)
{
	if (size < ROUND_BYTES && one_in(2))
		size += random_below(MAX_SLACK);
	if (plan.options->service == SERVICE_UD)
		size += GRH_SIZE;
	return allot(round, SERVER, size, true);
}

static struct request *add_request(struct round *round, enum ibv_wr_opcode opcode, uint32_t size)
{
	struct request *request = &round->requests[round->count++];

	*request = (struct request){ .opcode = opcode, .size = size, .immediate = random_word() };
	if (one_in(3))
		request->flags |= IBV_SEND_SIGNALED;
	if (plan.options->checksum)
		request->flags |= IBV_SEND_IP_CSUM;
	return request;
}

static struct request *add_transfer(struct round *round, enum ibv_wr_opcode opcode, uint32_t size)
{
	struct request *request = add_request(round, opcode, size);

	request->local = allot(round, CLIENT, size, true);
	request->remote =
		is_send(opcode) ? allot_receive(round, size) : allot(round, SERVER, size, false);
	request->origin = opcode == IBV_WR_RDMA_READ ? request->remote : request->local;
	if (opcode != IBV_WR_RDMA_READ && size <= MAX_INLINE && one_in(2))
		request->flags |= IBV_SEND_INLINE;
	return request;
}

/* A READ must see the WRITE before it, and a fenced WRITE must see the READ before it. */
static void add_dependent(struct round *round, const struct request *first)
{
	struct request *second;

	if (first->opcode == IBV_WR_RDMA_WRITE) {
		second = add_request(round, IBV_WR_RDMA_READ, first->size);
		second->local = allot(round, CLIENT, first->size, true);
		second->remote = first->remote;
		second->origin = first->origin;
	} else if (first->opcode == IBV_WR_RDMA_READ && !plan.options->no_fences) {
		second = add_request(round, IBV_WR_RDMA_WRITE, first->size);
		second->flags |= IBV_SEND_FENCE;
		second->local = first->local;
		second->remote = allot(round, SERVER, first->size, false);
		second->origin = first->origin;
	}
}

/* All work on one counter, so one that runs twice spoils every later result. */
static void add_atomic(struct round *round)
{
	bool adds = one_in(2);
	struct request *request = add_request(
		round, adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, 8);

	request->local = allot_word(round, CLIENT);
	request->remote = (struct extent){ SERVER, 1, { { COUNTER_OFFSET, 8 } } };
	request->fetched = round->counter;
	request->compare_add = adds || one_in(4) ? random_word() : round->counter;
	request->swap = random_word();
	if (adds)
		round->counter += request->compare_add;
	else if (request->compare_add == round->counter)
		round->counter = request->swap;
}

static void add_atomic_write(struct round *round)
{
	struct request *request = add_request(round, IBV_WR_ATOMIC_WRITE, 8);

	request->origin = request->local = allot_word(round, CLIENT);
	request->remote = allot_word(round, SERVER);
}

static void add_closing_send(struct round *round)
{
	bool invalidates = round->window == WINDOW_REMOTE_INVALIDATE;
	uint32_t size = invalidates && plan.rounds % 2 ? SEVERAL_PACKETS : 8;
	struct request *request =
		add_transfer(round, invalidates ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND, size);

	request->flags |= IBV_SEND_SIGNALED;
	/* A READ that is tried again still needs the key. */
	if (invalidates)
		request->flags |= IBV_SEND_FENCE;
}

bool plan_next_round(struct round *round)
{
	unsigned int total = plan.size_count * plan.opcode_count;
	/* One step adds up to four requests, and the closing SEND follows. */
	unsigned int limit = one_in(8) ? 1 : MAX_REQUESTS - 4;

	if (plan.next == total) {
		free(plan.sizes);
		return false;
	}
	round->key = random_word();
	round->window = plan.options->windows ? WINDOW_TYPE_1 + plan.rounds++ % 3 : WINDOW_NONE;
	round->used[CLIENT] = round->used[SERVER] = MAX_GUARD;
	round->counter = pattern_word(round, SERVER, COUNTER_OFFSET);
	round->count = 0;

	while (plan.next < total && round->count < limit &&
	       round->used[CLIENT] < plan.round_bytes) {
		struct request *request =
			add_transfer(round, plan.opcodes[plan.next % plan.opcode_count],
				     plan.sizes[plan.next / plan.opcode_count]);

		plan.next++;
		if (is_reliable() && request->size <= CHAINED_SIZE_LIMIT && one_in(4))
			add_dependent(round, request);
		if (plan.options->atomics && one_in(2))
			add_atomic(round);
		if (plan.options->atomic_write && one_in(2))
			add_atomic_write(round);
	}
	add_closing_send(round);
	round->used[CLIENT] += MAX_GUARD;
	/* Device memory is copied in whole words. */
	round->used[SERVER] = roundup(round->used[SERVER] + MAX_GUARD, sizeof(uint64_t));
	return true;
}
