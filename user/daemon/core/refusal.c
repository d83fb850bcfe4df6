/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/core/refusal.h"

#include <stdarg.h>
#include <stdio.h>

int refuse(struct xroce_reply *reply, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reply->reason, sizeof(reply->reason), format, arguments);
	va_end(arguments);
	return reply->error = error;
}
