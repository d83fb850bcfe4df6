/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Times and rates, as people write them. */
#pragma once

#include "base/util.h"

/* In nanoseconds, and in bits a second. Anything else, or outside the range, is a usage error. */
uint64_t parse_time(const char *what, const char *text, uint64_t min, uint64_t max);
uint64_t parse_rate(const char *what, const char *text, uint64_t min, uint64_t max);

/* Text that gives the same value again. */
const char *time_text(uint64_t time);
const char *rate_text(uint64_t rate);

/* Makes one word of each number and the unit that follows it. Returns the new count. */
int join_units(int count, char **words);
