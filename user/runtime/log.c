/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/log.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

__thread const char *log_verb;

static bool enabled;

__attribute__((constructor)) static void read_level(void)
{
	const char *level = getenv("XROCE_LOG");
	char word[16];

	if (!level || sscanf(level, "%15s", word) != 1)
		return;
	enabled = !strcasecmp(word, "debug");
	if (!enabled)
		fputs("xroce: XROCE_LOG has one level, debug; unset it for silence\n", stderr);
}

static void write_line(const char *where, const char *format, va_list arguments)
{
	char text[512];
	int saved = errno, cancel_state;

	vsnprintf(text, sizeof(text), format, arguments);
	for (char *c = text; *c; c++)
		if (iscntrl((unsigned char)*c))
			*c = '?';
	/* The caller may hold a lock, which a cancelled thread would keep. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	fprintf(stderr, "xroce[%d]: %s: %s\n", getpid(), where ?: "libxroce", text);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved;
}

void log_debug(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (enabled)
		write_line(log_verb, format, arguments);
	va_end(arguments);
}

void log_failure(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (enabled)
		write_line("error", format, arguments);
	va_end(arguments);
}

void log_refusal(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (enabled)
		write_line(log_verb, format, arguments);
	va_end(arguments);
	errno = error;
}
