/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cell.h"

#include <math.h>
#include <stdio.h>

#include "unit/support/seeded.h"

enum {
	LARGEST_DATAGRAM = 4096,
	/* Above this, SHORT_RUN messages take as long as a long run. */
	LARGEST_SHORT = 4096
};

static const char *const operations[] = { "write", "read", "send", "ud" };
static const char *const shapes[] = { "long", "short", "trip" };
static const char *const waits[] = { "poll", "block", "epoll" };

/* Uniform in its logarithm. */
static uint32_t size_between(uint64_t *seed, uint32_t low, uint32_t high)
{
	return low * pow((double)high / low, (1 + seeded_below(seed, 998)) / 1000.0);
}

static bool is_possible(const struct cell *cell)
{
	if (cell->operation == OP_UD && cell->size > LARGEST_DATAGRAM)
		return false;
	if (cell->shape == SHAPE_SHORT)
		return cell->size <= LARGEST_SHORT;
	return cell->signal_all || cell->shape != SHAPE_TRIP || cell->operation != OP_READ;
}

/*
 * Both ways of signalling meet every operation, shape, wait and size. But the way does not vary
 * with the size, or between short and long runs, so that those can be compared.
 */
static bool is_in_covering_design(const struct cell *cell)
{
	bool trip = cell->shape == SHAPE_TRIP;

	/* A READ's trip is always signalled. Without signals, a polled WRITE's hardly ever polls.
	 */
	if (trip && (cell->operation == OP_READ || cell_polls_memory(cell)))
		return true;
	return cell->signal_all == (cell->operation + cell->wait + trip) % 2;
}

static size_t add_operations(struct cell *cells, struct cell cell, bool full_product)
{
	static const enum operation order[] = { OP_WRITE, OP_SEND, OP_UD, OP_READ };
	size_t count = 0;

	for (size_t i = 0; i < 2 * ARRAY_SIZE(order); i++) {
		cell.operation = order[i / 2];
		cell.signal_all = i % 2;
		if (!is_possible(&cell) || !(full_product || is_in_covering_design(&cell)))
			continue;
		snprintf(cell.name, sizeof(cell.name), "%s_%s_%s_%u_%s", operations[cell.operation],
			 shapes[cell.shape], waits[cell.wait], cell.size,
			 cell.signal_all ? "all" : "few");
		cells[count++] = cell;
	}
	return count;
}

size_t plan_cells(struct cell cells[MOST_CELLS], uint64_t seed, bool full_product)
{
	uint32_t sizes[] = { 64, 512, 0, 4096, 0, 16384, 65536, 0, 1 << 20, LARGEST_MESSAGE };
	size_t count = 0;
	struct cell cell;

	for (size_t i = 1; i + 1 < ARRAY_SIZE(sizes); i++) {
		if (!sizes[i])
			sizes[i] = size_between(&seed, sizes[i - 1], sizes[i + 1]);
	}
	for (cell.wait = 0; cell.wait < WAITS; cell.wait++) {
		for (cell.shape = 0; cell.shape < SHAPES; cell.shape++) {
			for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
				cell.size = sizes[i];
				count += add_operations(cells + count, cell, full_product);
			}
		}
	}
	return count;
}
