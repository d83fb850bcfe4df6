/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A link that stands around another, and shares its counters. */
#pragma once

#include "base/apart.h"
#include "link/link.h"

/* A struct that begins with its link, and is otherwise zero. On NULL, inner has been closed. */
static inline void *wrapper_create(size_t size, const struct link_ops *ops, struct link *inner)
{
	struct link *link = allocate_apart(size);

	if (link)
		*link = (struct link){ ops, inner->traits, .counters = inner->counters };
	else
		link_close(inner);
	return link;
}
