/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <syslog.h>

#include "base/rlimits.h"

static bool use_syslog;

/* Interface and program names may hold what a terminal would obey. */
static void escape(char *out, const char *text)
{
	for (; *text; text++)
		out += sprintf(out,
			       isprint((unsigned char)*text) || *text == '\n' ? "%c" : "\\x%02x",
			       (unsigned char)*text);
	*out = 0;
}

int log_error(int error, const char *format, ...)
{
	char text[1024], line[4 * sizeof(text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	escape(line, text);
	if (use_syslog)
		syslog(LOG_WARNING, "%s%s", line, rlimits_behind(error).text);
	else
		fprintf(stderr, "xroce: %s%s\n", line, rlimits_behind(error).text);
	return error;
}

void log_to_syslog(void)
{
	openlog("xroced", LOG_PID, LOG_DAEMON);
	use_syslog = true;
}
