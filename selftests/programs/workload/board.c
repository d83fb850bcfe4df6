/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "board.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct board *board;

void board_join(int fd)
{
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (board == MAP_FAILED)
		err(1, "mmap of the board");
}

int board_create(unsigned int processes)
{
	int fd = memfd_create("board", 0);

	if (fd < 0 || ftruncate(fd, sizeof(*board)))
		err(1, "memfd for the board");
	board_join(fd);
	board->processes = processes;
	for (unsigned int i = 0; i < processes * THREADS; i++) {
		board->threads[i].wake_fd = eventfd(0, EFD_NONBLOCK);
		done(board->threads[i].wake_fd < 0 ? errno : 0);
	}
	return fd;
}

void wake(unsigned int thread)
{
	if (atomic_exchange(&board->threads[thread].sleeping, false))
		eventfd_write(board->threads[thread].wake_fd, 1);
}

void describe_connection(const struct connection *connection)
{
	const struct plan *plan = &connection->plan;

	fprintf(stderr, "  connection %u: %s, %u rounds, rnr_retry %u\n", plan->number,
		service_names[plan->service], plan->rounds, plan->rnr_retry);
	for (int side = 0; side < 2; side++) {
		const struct notice *end = &connection->ends[side];

		fprintf(stderr,
			"    process %u thread %u, QP %#x%s: sent round %u with %u requests open, awaits round %u%s%s%s\n",
			plan->threads[side] / THREADS, plan->threads[side] % THREADS, end->qpn,
			plan->shares_receives[side] ? " with an SRQ" : "", end->sent,
			end->outstanding, end->ready, end->finished ? ", finished" : "",
			end->leaving ? ", leaving" : "", end->owner ? "" : ", gone");
	}
}

uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}
