/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <err.h>
#include <string.h>

/* Returns an argument that is among the choices, so that a misspelt one tests nothing else. */
#define one_of(word, ...) find_choice(word, (const char *const[]){ __VA_ARGS__, NULL })

static inline const char *find_choice(const char *word, const char *const *choices)
{
	for (; *choices; choices++) {
		if (!strcmp(word, *choices))
			return word;
	}
	errx(2, "there is no case called '%s'", word);
}
