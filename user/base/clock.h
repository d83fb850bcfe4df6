/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"

static inline uint64_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec to_timespec(uint64_t time)
{
	return (struct timespec){ .tv_sec = (time_t)(time / SECOND),
				  .tv_nsec = (long)(time % SECOND) };
}

/*
 * Times a wait for another process, and leaves out the time for which this one was stopped. The
 * waiter must look at it at least every STOPWATCH_TICK.
 */
#define STOPWATCH_TICK (100 * MILLISECOND)

struct stopwatch {
	uint64_t last_look, elapsed;
};

static inline struct stopwatch stopwatch_start(void)
{
	return (struct stopwatch){ .last_look = clock_now() };
}

static inline uint64_t stopwatch_read(struct stopwatch *stopwatch)
{
	uint64_t now = clock_now();

	stopwatch->elapsed += MIN(now - stopwatch->last_look, 2 * STOPWATCH_TICK);
	stopwatch->last_look = now;
	return stopwatch->elapsed;
}

/* Not nanosleep(), which is a cancellation point: the caller may hold a lock or an event. */
static inline void clock_sleep(uint64_t duration)
{
	struct timespec time = to_timespec(duration);

	syscall(SYS_nanosleep, &time, NULL);
}
