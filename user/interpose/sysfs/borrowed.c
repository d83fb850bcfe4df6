/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Calls whose answer is the same for every node: it is no link, and has /sys's file system. */
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "interpose/sysfs/lookup.h"

/* What _FORTIFY_SOURCE calls. */
ssize_t __readlink_chk(const char *path, char *text, size_t size, size_t room);
ssize_t __readlinkat_chk(int folder, const char *path, char *text, size_t size, size_t room);

#define WRAP_AT(type, name, folder, parameters, arguments)  \
	SLOW_PATH static type name##_anywhere parameters    \
	{                                                   \
		LOOKUP(lookup);                             \
		bool ours = look_up(&lookup, folder, path); \
                                                            \
		if (ours && lookup.error)                   \
			return report(lookup.error);        \
		path = ours ? "/sys" : lookup.real;         \
		return libc(name) arguments;                \
	}                                                   \
	WRAP_PATH(type, name, parameters, arguments, name##_anywhere arguments)

#define WRAP(type, name, parameters, arguments) WRAP_AT(type, name, AT_FDCWD, parameters, arguments)

WRAP(ssize_t, readlink, (const char *path, char *text, size_t size), (path, text, size))
WRAP(ssize_t, __readlink_chk, (const char *path, char *text, size_t size, size_t room),
     (path, text, size, room))
WRAP_AT(ssize_t, readlinkat, folder, (int folder, const char *path, char *text, size_t size),
	(folder, path, text, size))
WRAP_AT(ssize_t, __readlinkat_chk, folder,
	(int folder, const char *path, char *text, size_t size, size_t room),
	(folder, path, text, size, room))

WRAP(ssize_t, getxattr, (const char *path, const char *key, void *value, size_t size),
     (path, key, value, size))
WRAP(ssize_t, lgetxattr, (const char *path, const char *key, void *value, size_t size),
     (path, key, value, size))
WRAP(ssize_t, listxattr, (const char *path, char *keys, size_t size), (path, keys, size))
WRAP(ssize_t, llistxattr, (const char *path, char *keys, size_t size), (path, keys, size))

WRAP(int, statfs, (const char *path, struct statfs *status), (path, status))
WRAP(int, statfs64, (const char *path, struct statfs64 *status), (path, status))
WRAP(int, statvfs, (const char *path, struct statvfs *status), (path, status))
WRAP(int, statvfs64, (const char *path, struct statvfs64 *status), (path, status))
