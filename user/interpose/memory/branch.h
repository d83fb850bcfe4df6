/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The processor's relative jumps and calls. */
#pragma once

#include <string.h>

#include "base/util.h"

#if defined(__x86_64__)

enum {
	BRANCH_SIZE = 5,
	BRANCH_ALIGNMENT = 1,
	BRANCH_BITS = 32,
};

static inline uint64_t branch_bits(bool is_call, intptr_t distance)
{
	return (is_call ? 0xe8 : 0xe9) | (uint64_t)(uint32_t)(distance - BRANCH_SIZE) << 8;
}

#elif defined(__aarch64__)

enum {
	BRANCH_SIZE = 4,
	BRANCH_ALIGNMENT = 4,
	BRANCH_BITS = 28,
};

static inline uint64_t branch_bits(bool is_call, intptr_t distance)
{
	return (is_call ? 0x94000000 : 0x14000000) | (distance >> 2 & 0x03ffffff);
}

#else

/* No branch reaches anywhere, so nothing is patched. */
enum {
	BRANCH_SIZE = 4,
	BRANCH_ALIGNMENT = 4,
	BRANCH_BITS = 3,
};

static inline uint64_t branch_bits(bool is_call, intptr_t distance)
{
	(void)is_call, (void)distance;
	return 0;
}

#endif

static inline bool branch_reaches(uintptr_t from, uintptr_t to)
{
	return MAX(from, to) - MIN(from, to) < (UINT64_C(1) << (BRANCH_BITS - 1)) - BRANCH_SIZE;
}

static inline bool is_call_of(uintptr_t place, uintptr_t function)
{
	uint64_t bits = branch_bits(true, (intptr_t)(function - place));

	return *(const uint8_t *)place == (uint8_t)bits &&
	       !memcmp((void *)place, &bits, BRANCH_SIZE);
}
