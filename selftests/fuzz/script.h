/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A fuzzer's input, read as a series of choices. After its end, each is the first. */
#pragma once

#include <stdint.h>

struct script {
	const uint8_t *next, *end;
};

static inline uint8_t take(struct script *script)
{
	return script->next < script->end ? *script->next++ : 0;
}
