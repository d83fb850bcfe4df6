/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How much of its caller's stack a call takes. */
#pragma once

#include <stddef.h>

/* What the library may take, in bytes. */
enum {
	DATA_PATH_STACK = 4 << 10,
	OTHER_STACK = 8 << 10
};

/*
 * Runs the statement, and gives the depth of the deepest byte that it wrote, up to 128 KiB. Uses
 * do not nest. The program must be linked with -z now, or its own symbol lookups count too.
 */
#define stack_taken_by(...)      \
	({                       \
		stack_paint();   \
		__VA_ARGS__;     \
		stack_deepest(); \
	})

void stack_paint(void);
size_t stack_deepest(void);
