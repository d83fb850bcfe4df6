/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Intervals that may overlap, found by overlap in logarithmic time. It never allocates. */
#pragma once

#include "base/util.h"

struct interval {
	uintptr_t start, end; /* the end is not part of it */
	uintptr_t highest_end; /* of this subtree */
	struct interval *children[2];
};

void intervals_insert(struct interval **root, struct interval *interval);
/* Does nothing if it is not there. */
void intervals_remove(struct interval **root, struct interval *interval);

/* Calls visit, unless it is NULL, for each that overlaps the range. Returns whether any does. */
bool intervals_visit(struct interval *root, uintptr_t start, uintptr_t end,
		     void (*visit)(struct interval *interval, void *context), void *context);
