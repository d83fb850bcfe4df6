/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "stack.h"

#include <stdint.h>

#define PAINT UINT64_C(0xa5c3e1f00f1e3c5a)

enum {
	WORDS = (128 << 10) / sizeof(uint64_t)
};

static __thread uintptr_t bottom, top;

__attribute__((noinline)) void stack_paint(void)
{
	volatile uint64_t below[WORDS];

	for (size_t i = 0; i < WORDS; i++)
		below[i] = PAINT;
	bottom = (uintptr_t)below;
	top = (uintptr_t)__builtin_dwarf_cfa();
}

__attribute__((noinline)) size_t stack_deepest(void)
{
	const volatile uint64_t *word = (const uint64_t *)bottom;

	while (*word == PAINT)
		word++;
	return top - (uintptr_t)word;
}
