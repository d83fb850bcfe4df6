/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Random numbers that a seed repeats. */
#pragma once

#include "base/util.h"

/* The top half of a linear congruential generator, with Knuth's constants. */
static inline uint32_t seeded_next(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state >> 32;
}

static inline uint32_t seeded_below(uint64_t *state, uint32_t limit)
{
	return (uint64_t)seeded_next(state) * limit >> 32;
}

static inline bool seeded_one_in(uint64_t *state, uint32_t n)
{
	return n && !seeded_below(state, n);
}

static inline void seeded_fill(uint64_t *state, uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = seeded_next(state) >> 24;
}
