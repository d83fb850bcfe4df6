/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "protocol/pass.h"

#include <stdio.h>
#include <stdlib.h>

struct xroce_pass inherited_pass;

/* At the start, since servers clear their environment, or write their title over it. */
__attribute__((constructor(101))) static void read_pass(void)
{
	const char *text = getenv(PASS_VARIABLE);
	char *end;

	if (!text)
		return;
	inherited_pass.words[0] = strtoull(text, &end, 16);
	inherited_pass.words[1] = strtoull(end + (*end == '-'), NULL, 16);
}

void pass_hand_down(const struct xroce_pass *pass)
{
	char text[2 * sizeof("0123456789abcdef")];

	snprintf(text, sizeof(text), "%llx-%llx", pass->words[0], pass->words[1]);
	setenv(PASS_VARIABLE, text, 1);
}
