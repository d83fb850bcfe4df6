/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "worker.h"

enum {
	SPARE = 16384
};

void region_free(struct end *end, struct region *region)
{
	if (!region->bytes)
		return;
	region_expect_background(end, region, 0, region->size);

	/* A registration cache lets memory go before its key. */
	bool key_first = !seeded_one_in(&end->thread->random, 4);

	if (key_first)
		done(ibv_dereg_mr(region->mr));
	if (region->mapped)
		done(munmap(region->bytes, region->size));
	else
		free(region->bytes);
	if (!key_first)
		done(ibv_dereg_mr(region->mr));
	*region = (struct region){};
}

void region_provide(struct end *end, struct region *region, uint32_t size)
{
	uint64_t *random = &end->thread->random;
	int access = FULL_ACCESS | IBV_ACCESS_MW_BIND | IBV_ACCESS_FLUSH_GLOBAL;

	if (size <= region->size && region->size <= size + 4 * SPARE && !seeded_one_in(random, 32))
		return;
	region_free(end, region);
	region->size = size + SPARE + seeded_below(random, SPARE);
	region->background = noise_pick(random);
	region->mapped = seeded_one_in(random, 2);
	region->bytes = region->mapped ? mmap(NULL, region->size, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)
				       : malloc(region->size);
	check(end, region->bytes && region->bytes != MAP_FAILED, "out of memory");
	region_restore(region, 0, region->size);
	region->mr = made(ibv_reg_mr(device.pd, region->bytes, region->size, access));
	end->thread->totals->regions++;
}

void region_restore(struct region *region, uint32_t offset, uint32_t length)
{
	memcpy(region->bytes + offset, noise_at(region->background + offset), length);
}

void region_expect(const struct end *end, const struct region *region, uint32_t offset,
		   const void *expected, uint32_t length, const char *what)
{
	const uint8_t *found = region->bytes + offset, *wanted = expected;
	uint32_t first = 0, wrong = 0;

	if (!length || !memcmp(found, wanted, length))
		return;
	for (uint32_t i = 0; i < length; i++)
		if (found[i] != wanted[i] && !wrong++)
			first = i;
	fail(end, "wrong data in %s: %u of %u bytes, first byte %u, which is %#x and not %#x", what,
	     wrong, length, first, found[first], wanted[first]);
}

void region_expect_background(const struct end *end, const struct region *region, uint32_t offset,
			      uint32_t length)
{
	region_expect(end, region, offset, noise_at(region->background + offset), length,
		      "memory outside any request");
}
