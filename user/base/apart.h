/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Memory that shares no cache line with other allocations, for what one lane writes all the time.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

enum {
	CACHE_LINE_SIZE = 64
};

/* Zeroed, and for free(). */
static inline void *allocate_apart(size_t size)
{
	void *memory = aligned_alloc(CACHE_LINE_SIZE, roundup(size, CACHE_LINE_SIZE));

	return memory ? memset(memory, 0, size) : NULL;
}
