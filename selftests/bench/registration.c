/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Prints the microseconds that it takes to register and deregister 4 KiB: of one buffer again and
 * again, and of a new mapping each time. Then those that it takes to unmap such a mapping.
 */
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "programs/common/queue_pair.h"

enum {
	SIZE = 4096,
	ROUNDS = 20000
};

static uint8_t *map_page(void)
{
	uint8_t *page =
		mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = 1;
	return page;
}

static uint64_t time_registration(struct ibv_pd *pd, void *page)
{
	uint64_t start = clock_now();

	done(ibv_dereg_mr(made(ibv_reg_mr(pd, page, SIZE, FULL_ACCESS))));
	return clock_now() - start;
}

static double mean(uint64_t total)
{
	return (double)total / ROUNDS / MICROSECOND;
}

int main(void)
{
	struct ibv_pd *pd = made(ibv_alloc_pd(open_device(NULL)));
	uint64_t same = 0, fresh = 0, unmapping = 0;
	uint8_t *page = map_page();

	for (int i = 0; i < ROUNDS; i++)
		same += time_registration(pd, page);
	for (int i = 0; i < ROUNDS; i++) {
		page = map_page();
		fresh += time_registration(pd, page);
		unmapping -= clock_now();
		munmap(page, SIZE);
		unmapping += clock_now();
	}
	printf("%.2f %.2f %.2f\n", mean(same), mean(fresh), mean(unmapping));
	return 0;
}
