/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What xroce doctor prints. */
#pragma once

#include <stdbool.h>

enum severity {
	FINE,
	NOTE, /* xroce runs, but could run better, or the check could not be made */
	FAIL,
};

/* Prints a finding, folded to the line. What is not FINE goes on to say what to do. */
__attribute__((format(printf, 3, 4))) void finding(enum severity severity, const char *topic,
						   const char *format, ...);
bool any_check_failed(void);
