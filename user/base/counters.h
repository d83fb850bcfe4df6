/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Structures that hold nothing but 64-bit counters. */
#pragma once

#include <linux/types.h>
#include <stddef.h>

static inline void counters_add(void *sum, const void *more, size_t size)
{
	for (size_t i = 0; i < size / sizeof(__u64); i++)
		((__u64 *)sum)[i] += ((const __u64 *)more)[i];
}
