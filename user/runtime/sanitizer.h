/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A packet from one lane to another orders what they do to the program's memory, in ways that
 * ThreadSanitizer cannot see. These tell it, if the program has it.
 */
#pragma once

#include "base/util.h"

void sanitizer_acquire(const void *place) __asm__("__tsan_acquire") __attribute__((weak));
void sanitizer_release(const void *place) __asm__("__tsan_release") __attribute__((weak));

extern uint64_t sanitizer_places[256];

static inline void sanitizer_note_sent(uint32_t dest_qp)
{
	if (unlikely(sanitizer_release))
		sanitizer_release(&sanitizer_places[dest_qp % ARRAY_SIZE(sanitizer_places)]);
}

static inline void sanitizer_note_received(uint32_t dest_qp)
{
	if (unlikely(sanitizer_acquire))
		sanitizer_acquire(&sanitizer_places[dest_qp % ARRAY_SIZE(sanitizer_places)]);
}
