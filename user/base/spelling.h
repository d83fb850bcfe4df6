/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a mistyped word was meant to be. */
#pragma once

#include <getopt.h>

/* The name that is fewest slips of the finger away from word. */
const char *nearest_name(const char *word, const char *const *names, unsigned int count);

/* The same for a word of the command line, with its dashes and any value. */
const char *nearest_option(const char *word, const struct option *options);
