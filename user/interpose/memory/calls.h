/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <stdint.h>

/* As syscall(), and tells the watches if the call takes memory away. */
long watched_call(long number, const long arguments[6]);

/* As sbrk(), which it calls. */
void *watched_sbrk(intptr_t increment);
