/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For paths under /proc, where snprintf() would take more of the caller's stack than all else. */
#pragma once

#include <string.h>

enum {
	DECIMAL_SIZE = 10 /* at most */
};

static inline void append_decimal(char *text, unsigned int number)
{
	char *digit = text + strlen(text);

	for (unsigned int rest = number; rest >= 10; rest /= 10)
		digit++;
	digit[1] = 0;
	do
		*digit-- = (char)('0' + number % 10);
	while (number /= 10);
}
