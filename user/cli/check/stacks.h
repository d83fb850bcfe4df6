/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The functions and source lines of a call stack, from libdw. */
#pragma once

#include <json-c/json.h>

#include "xroce/check.h"

struct place {
	const char *label;
	const struct xroce_place *stack;
	const char *files; /* the paths that its frames refer to */
};

/*
 * An array that the caller puts, innermost first, with a frame for each inlined call too. It leaves
 * out rdma-core's inline functions and the C library's start-up code, and looks no further once it
 * has enough. A frame has "object" and "address", and "function", "file" and "line" if they are
 * known.
 */
struct json_object *stack_describe(const struct place *place, size_t enough);
