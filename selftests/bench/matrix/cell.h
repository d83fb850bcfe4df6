/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A cell is one job, which is done over verbs and over TCP. */
#pragma once

#include "base/util.h"

enum {
	LARGEST_MESSAGE = 8 << 20,
	SHORT_RUN = 10000,
	MOST_IN_FLIGHT = 128,
	MOST_CELLS = 1024
};

enum operation {
	OP_WRITE,
	OP_READ,
	OP_SEND,
	OP_UD,
	OPERATIONS
};

enum shape {
	/* A stream, timed once it has warmed up. */
	SHAPE_LONG,
	/* A stream of SHORT_RUN messages, timed from the first of a new connection. */
	SHAPE_SHORT,
	/* Round trips, one at a time. */
	SHAPE_TRIP,
	SHAPES
};

enum wait {
	WAIT_POLL,
	WAIT_BLOCK,
	WAIT_EPOLL,
	WAITS
};

struct cell {
	enum operation operation;
	enum shape shape;
	enum wait wait;
	uint32_t size;
	bool signal_all;
	char name[48];
};

/* Fills cells, and returns their number. Those that are the same job to TCP are neighbours. */
size_t plan_cells(struct cell cells[MOST_CELLS], uint64_t seed, bool full_product);

/* How many messages of a stream may be incomplete. */
static inline uint32_t cell_depth(const struct cell *cell)
{
	return MAX(4, MIN(MOST_IN_FLIGHT, LARGEST_MESSAGE / cell->size));
}

/* A polling program sees a WRITE in its memory. One that sleeps needs an immediate to wake it. */
static inline bool cell_polls_memory(const struct cell *cell)
{
	return cell->operation == OP_WRITE && cell->wait == WAIT_POLL;
}
