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

/* Not nanosleep(), which is a cancellation point: the caller may hold a lock or an event. */
static inline void clock_sleep(uint64_t duration)
{
	struct timespec time = to_timespec(duration);

	syscall(SYS_nanosleep, &time, NULL);
}
