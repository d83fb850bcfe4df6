/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

static bool use_syslog;

int log_error(int error, const char *format, ...)
{
	char line[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	if (use_syslog)
		syslog(LOG_WARNING, "%s", line);
	else
		fprintf(stderr, "xroce: %s\n", line);
	return error;
}

void log_to_syslog(void)
{
	openlog("xroced", LOG_PID, LOG_DAEMON);
	use_syslog = true;
}
