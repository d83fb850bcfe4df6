/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/doctor/finding.h"

#include <ctype.h>
#include <stdio.h>

#include "cmdline/text.h"

enum {
	TEXT_COLUMN = 17,
	LINE_WIDTH = 80
};

static unsigned int failures;

/* A command in backquotes is one word, so that it can be copied. */
static int word_length(const char *text)
{
	bool quoted = false;
	int length = 0;

	for (; text[length] && (quoted || !isspace((unsigned char)text[length])); length++)
		quoted ^= text[length] == '`';
	return length;
}

void finding(enum severity severity, const char *topic, const char *format, ...)
{
	static const char *const marks[] = { [FINE] = "ok", [NOTE] = "note", [FAIL] = "FAIL" };
	int column = printf("%-6s%-*s", marks[severity], TEXT_COLUMN - 7, topic);
	va_list arguments;

	va_start(arguments, format);
	for (const char *text = text_vformat(format, arguments); *text; text += !!*text) {
		int length = word_length(text);

		if (column > TEXT_COLUMN && column + 1 + length > LINE_WIDTH)
			column = printf("\n%*s", TEXT_COLUMN - 1, "") - 1;
		column += printf(" %.*s", length, text);
		text += length;
	}
	va_end(arguments);
	putchar('\n');
	fflush(stdout);
	failures += severity == FAIL;
}

bool any_check_failed(void)
{
	return failures;
}
