/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which bytes are gone once MADV_DONTNEED has emptied a range's page tables. */
#pragma once

#include "base/util.h"

/* Advice of Linux 6.13, which older headers lack. */
enum {
	ADVICE_GUARD_INSTALL = 102
};

struct discard_part {
	uintptr_t start, end;
	bool loses_bytes; /* as opposed to finding them again in a file or in shared memory */
};

/*
 * Before the advice takes effect. Cuts whole pages into parts that each touch one mapping at most,
 * and visits them in order while visit returns true. What /proc does not describe loses its bytes.
 * It uses neither the heap nor a lock.
 */
void discard_walk(uintptr_t start, uintptr_t end,
		  bool (*visit)(const struct discard_part *part, void *context), void *context);
