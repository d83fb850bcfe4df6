/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory that the supervisor and all workers share. Nothing on it is lost with a worker. */
#pragma once

#include <stdatomic.h>

#include "plan.h"

enum {
	MAX_PROCESSES = 32,
	THREADS = 3, /* in each process */
	CONNECTIONS_PER_PROCESS = 4,
	MAX_CONNECTIONS = MAX_PROCESSES * CONNECTIONS_PER_PROCESS,
};

/* What one end of a connection tells the other end and the supervisor. */
struct notice {
	/* Its thread's number plus one, from when the plan is made until the end is gone. */
	atomic_uint owner;

	union ibv_gid gid;
	uint32_t srqn;
	atomic_uint qpn;

	/* The round that the peer may send, and the memory that it goes to. */
	uint64_t address;
	uint32_t rkey, background;
	atomic_uint ready;

	atomic_bool finished;
	/* Set before its QP is destroyed or its process killed. Only that excuses an error. */
	atomic_bool leaving;

	/* For finding and describing a hang. */
	atomic_uint progress, sent, outstanding;
};

struct connection {
	struct plan plan;
	struct notice ends[2];
};

struct totals {
	atomic_ulong by_service[SERVICES], by_operation[OPERATIONS];
	atomic_ulong bytes, regions, unreliable, dropped, excused;
};

struct board_entry {
	int wake_fd;
	atomic_bool sleeping;
	struct totals totals;
} __attribute__((aligned(64)));

struct board {
	uint64_t seed;
	unsigned int processes, gid_index, timeout;
	atomic_bool ending;
	struct board_entry threads[MAX_PROCESSES * THREADS];
	struct connection connections[MAX_CONNECTIONS];
};

extern struct board *board;

/* Returns the descriptor by which a worker joins. */
int board_create(unsigned int processes);
void board_join(int fd);

static inline unsigned int connection_count(void)
{
	return board->processes * CONNECTIONS_PER_PROCESS;
}

/* Tells a thread that the board has news for it. */
void wake(unsigned int thread);

/* Prints the plan and how far each end has come. */
void describe_connection(const struct connection *connection);

uint64_t now(void);
