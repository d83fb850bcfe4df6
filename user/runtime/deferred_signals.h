/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Keeps handlers from running while a thread works in place of a blocking read. A handler may never
 * return, and only a signal that is still pending tells whether it would restart the read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the thread's mask, for the other two. */
uint64_t signals_defer(void);
/* Whether a read would have failed with EINTR for one of the signals that wait. */
bool signals_would_interrupt(uint64_t programs_mask);
void signals_release(uint64_t programs_mask);
