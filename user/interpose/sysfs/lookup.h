/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Telling the tree's paths from all others. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "interpose/libc.h"
#include "interpose/sysfs/handle.h"

/* For functions with a struct lookup, which must stay off the stack of calls that pass through. */
#define SLOW_PATH __attribute__((noinline))

struct lookup {
	/* In the tree: */
	int error;
	struct sysfs_place *place;
	/* Elsewhere: the caller's path, or an absolute one if that led through the tree. */
	const char *real;

	/* Off the caller's stack, which may be a fiber's, and only for a path that may be ours. */
	struct lookup_room *room;
};

void lookup_end(struct lookup *lookup);

#define LOOKUP(name) struct lookup name __attribute__((cleanup(lookup_end))) = { 0 }

/* False for nearly every path, with no system call. */
static inline bool may_be_ours(const char *path)
{
	/* The prototypes say nonnull, yet Rust's library probes for statx() with NULL. */
	__asm__("" : "+r"(path));
	if (!path)
		return false;
	return strstr(path, "infiniband") || (*path != '/' && handle_folders_in_use());
}

/* Defines a function of the C library, one of whose parameters is called path. */
#define WRAP_PATH(type, name, parameters, arguments, slow_call) \
	WRAP_PATH_OR(type, name, NULL, parameters, arguments, slow_call)

/* For one that older C libraries lack. */
#define WRAP_PATH_OR(type, name, substitute, parameters, arguments, slow_call)              \
	EXPORT type name parameters                                                         \
	{                                                                                   \
		return may_be_ours(path) ? slow_call : libc_or(name, substitute) arguments; \
	}

/* Both return whether it lies in the tree, and leave errno alone. */
bool look_up(struct lookup *lookup, int folder, const char *path);
bool look_up_descriptor(struct lookup *lookup, int fd);

/* The part of that which needs neither the daemon nor much stack. Takes AT_FDCWD too. */
bool descriptor_may_be_ours(int fd);

/* Makes it an error if the place is anything else. Returns lookup->error. */
int require_folder(struct lookup *lookup);

/* An errno value or 0, as the C library returns it. */
static inline int report(int error)
{
	if (!error)
		return 0;
	errno = error;
	return -1;
}

static inline void *report_null(int error)
{
	errno = error;
	return NULL;
}
