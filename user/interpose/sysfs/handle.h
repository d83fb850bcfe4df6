/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the kernel holds for a program in place of a node. A descriptor is a memfd, and a working
 * directory is a deleted one. Each has the node's path in its name, which /proc gives back. So
 * they survive dup(), fork() and exec(), and there is no table to keep.
 */
#pragma once

#include <limits.h>

#include "interpose/sysfs/tree.h"

/* Whether a relative path may start in the tree. Once true, it stays so. */
bool handle_folders_in_use(void);
/* Whether this may be the kernel's answer to fstat() on a handle. */
bool handle_looks_like(const struct stat *status);

/* Both return 0 or an errno value. Of the flags, only O_CLOEXEC counts. */
int handle_open(const struct sysfs_place *place, int flags, int *fd);
int handle_change_directory(const struct sysfs_place *folder);

enum handle_kind {
	HANDLE_UNKNOWN,
	HANDLE_TOO_LONG, /* for the room given */
	HANDLE_REAL,
	HANDLE_OURS,
};

/* Gives the absolute path of a descriptor, or of AT_FDCWD. */
enum handle_kind handle_path(int fd, char *path, size_t size);
