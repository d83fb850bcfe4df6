/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "interpose/libc.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
const char *__asan_default_options(void);

/*
 * AddressSanitizer refuses to start unless it is the first library, so that it wraps the C library.
 * Our wrappers call on to its own. It asks this before it starts, whatever ASAN_OPTIONS holds.
 */
EXPORT __attribute__((no_sanitize("address", "thread", "undefined"))) const char *
__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */
