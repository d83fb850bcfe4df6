/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process's memory map. It uses neither the heap nor a lock, so an allocator may call it. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct mapping {
	uintptr_t start, end;
	uint64_t offset, inode;
	bool shared;
	dev_t file_system;
};

/* Visits in order those that end above the address, while visit returns true. Needs /proc. */
void mappings_walk(uintptr_t address, bool (*visit)(const struct mapping *mapping, void *context),
		   void *context);

/*
 * Opening takes longer than a short walk, so a frequent caller keeps a descriptor, or -1. Any
 * thread may use it, until the process forks.
 */
int mappings_open(void);
void mappings_walk_with(int fd, uintptr_t address,
			bool (*visit)(const struct mapping *mapping, void *context), void *context);
