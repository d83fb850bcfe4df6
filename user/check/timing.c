/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/timing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "protocol/network.h"
#include "wire/crc32.h"
#include "xroce/check.h"

enum {
	/* Each expense may take one part in so many of a thread's time. */
	SHARE = 20,
	ONE_DELAY_IN = 3
};

static const int64_t most_saved[EXPENSE_COUNT] = {
	[EXPENSE_CHECKSUMS] = 200 * MICROSECOND,     [EXPENSE_SEARCHES] = 200 * MICROSECOND,
	[EXPENSE_DELAYED_SENDS] = 2 * LONGEST_DELAY, [EXPENSE_DELAYED_ACKS] = 2 * LONGEST_DELAY,
	[EXPENSE_DELAYS] = 100 * MICROSECOND,
};

static uint64_t process_seed;
static PER_THREAD struct {
	bool is_seeded;
	unsigned short random[3];
	uint64_t paid_at;
	int64_t credits[EXPENSE_COUNT];
} own;

/* Two ends with the same choices would never overtake each other. */
void timing_start(void)
{
	const char *name = program_invocation_name;

	process_seed = strtoull(getenv(XROCE_SEED_VARIABLE) ?: "0", NULL, 10) +
		       ((uint64_t)crc32_add(private_network.host, name, strlen(name)) << 32);
}

uint32_t random_below(uint32_t limit)
{
	static uint32_t threads;

	if (unlikely(!own.is_seeded)) {
		uint32_t mixed = crc32_add(__atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED),
					   &process_seed, sizeof(process_seed));

		memcpy(own.random, &mixed, sizeof(mixed));
		own.is_seeded = true;
	}
	return (uint64_t)nrand48(own.random) * limit >> 31;
}

uint64_t random_time(uint64_t least, uint64_t most)
{
	uint64_t octave = least << random_below(63 - __builtin_clzll(most / least));

	return octave + random_below(octave);
}

bool can_afford(enum expense expense, uint64_t now)
{
	/* Lanes read the clock at different moments, so it may seem to step back. */
	if (now > own.paid_at + MICROSECOND && is_checking) {
		int64_t income = MIN(now - own.paid_at, SECOND) / SHARE;

		own.paid_at = now;
		for (int i = 0; i < EXPENSE_COUNT; i++)
			own.credits[i] = MIN(own.credits[i] + income, most_saved[i]);
	}
	return own.credits[expense] > 0;
}

void spend(enum expense expense, int64_t cost)
{
	own.credits[expense] -= cost;
}

uint64_t random_delay(uint64_t now, uint64_t most)
{
	if (!can_afford(EXPENSE_DELAYS, now) || random_below(ONE_DELAY_IN))
		return 0;

	uint64_t delay = random_time(4 * MICROSECOND, most);

	spend(EXPENSE_DELAYS, (int64_t)delay);
	return delay;
}

void dawdle(void)
{
	uint64_t start = clock_now(), delay = random_delay(start, 512 * MICROSECOND);

	if (!delay)
		return;
	clock_sleep(delay);
	/* A short sleep takes many times as long as it asks for. */
	spend(EXPENSE_DELAYS, (int64_t)MIN(clock_now() - start - delay, MILLISECOND));
}
