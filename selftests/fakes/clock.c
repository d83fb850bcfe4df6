/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Preloaded, it makes gettimeofday() run fast. For each line of its report, perftest spins on that
 * call for 0.2 s to learn the CPU's frequency. Its figures change, and its traffic does not.
 */
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define SPEED 100

int gettimeofday(struct timeval *restrict tv, __attribute__((unused)) void *restrict tz)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);

	int64_t microseconds = (int64_t)now.tv_sec * 1000000 * SPEED + now.tv_nsec / (1000 / SPEED);

	*tv = (struct timeval){ microseconds / 1000000, microseconds % 1000000 };
	return 0;
}
