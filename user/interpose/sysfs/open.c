/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* open(), fopen() and their kin. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "interpose/sysfs/lookup.h"

/* What _FORTIFY_SOURCE calls. */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int folder, const char *path, int flags);
int __openat64_2(int folder, const char *path, int flags);

static int check_flags(const struct lookup *lookup, int flags)
{
	bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
	struct stat status;

	if (lookup->error)
		return lookup->error == ENOENT && flags & O_CREAT ? EACCES : lookup->error;
	if (flags & O_CREAT && flags & O_EXCL)
		return EEXIST;
	sysfs_stat(lookup->place, &status);
	if (S_ISDIR(status.st_mode))
		return writes ? EISDIR : 0;
	if (flags & O_DIRECTORY)
		return ENOTDIR;
	return writes && !(status.st_mode & S_IWOTH) ? EACCES : 0;
}

static int open_found(const struct lookup *lookup, int flags)
{
	int fd, error = check_flags(lookup, flags);

	if (!error)
		error = handle_open(lookup->place, flags, &fd);
	return error ? report(error) : fd;
}

SLOW_PATH static int open_anywhere(int folder, const char *path, int flags, mode_t mode)
{
	LOOKUP(lookup);

	if (look_up(&lookup, folder, path))
		return open_found(&lookup, flags);
	return libc(openat)(folder, lookup.real, flags, mode);
}

#define MODE_AFTER(flags)                                                           \
	({                                                                          \
		va_list rest;                                                       \
                                                                                    \
		va_start(rest, flags);                                              \
		mode_t given = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0; \
		va_end(rest);                                                       \
		given;                                                              \
	})

#define WRAP_OPEN(name)                                                    \
	EXPORT int name(const char *path, int flags, ...)                  \
	{                                                                  \
		mode_t mode = MODE_AFTER(flags);                           \
                                                                           \
		if (may_be_ours(path))                                     \
			return open_anywhere(AT_FDCWD, path, flags, mode); \
		return libc(name)(path, flags, mode);                      \
	}

#define WRAP_OPENAT(name)                                                \
	EXPORT int name(int folder, const char *path, int flags, ...)    \
	{                                                                \
		mode_t mode = MODE_AFTER(flags);                         \
                                                                         \
		if (may_be_ours(path))                                   \
			return open_anywhere(folder, path, flags, mode); \
		return libc(name)(folder, path, flags, mode);            \
	}

WRAP_OPEN(open)
WRAP_OPEN(open64)
WRAP_OPENAT(openat)
WRAP_OPENAT(openat64)
WRAP_PATH(int, __open_2, (const char *path, int flags), (path, flags),
	  open_anywhere(AT_FDCWD, path, flags, 0))
WRAP_PATH(int, __open64_2, (const char *path, int flags), (path, flags),
	  open_anywhere(AT_FDCWD, path, flags, 0))
WRAP_PATH(int, __openat_2, (int folder, const char *path, int flags), (folder, path, flags),
	  open_anywhere(folder, path, flags, 0))
WRAP_PATH(int, __openat64_2, (int folder, const char *path, int flags), (folder, path, flags),
	  open_anywhere(folder, path, flags, 0))

static int flags_of(const char *mode)
{
	int flags = strchr(mode, 'e') ? O_CLOEXEC : 0;

	if (*mode != 'r')
		return flags | O_WRONLY | O_CREAT;
	return flags | (strchr(mode, '+') ? O_RDWR : O_RDONLY);
}

static void close_keeping_errno(int fd)
{
	int saved_errno = errno;

	close(fd);
	errno = saved_errno;
}

SLOW_PATH static FILE *fopen_anywhere(const char *path, const char *mode)
{
	LOOKUP(lookup);

	if (!look_up(&lookup, AT_FDCWD, path))
		return libc(fopen)(lookup.real, mode);

	int fd = open_found(&lookup, flags_of(mode));

	if (fd < 0)
		return NULL;

	FILE *file = fdopen(fd, mode);

	if (!file)
		close_keeping_errno(fd);
	return file;
}

SLOW_PATH static FILE *freopen_anywhere(const char *path, const char *mode, FILE *file)
{
	LOOKUP(lookup);

	if (!look_up(&lookup, AT_FDCWD, path))
		return libc(freopen)(lookup.real, mode, file);

	int fd = open_found(&lookup, flags_of(mode));

	if (fd < 0)
		return NULL;
	/* Only the C library can reset a stream, and it wants a path. */
	file = libc(freopen)("/dev/null", mode, file);
	if (file)
		dup3(fd, fileno(file), flags_of(mode) & O_CLOEXEC);
	close_keeping_errno(fd);
	return file;
}

WRAP_PATH(FILE *, fopen, (const char *path, const char *mode), (path, mode),
	  fopen_anywhere(path, mode))
WRAP_PATH(FILE *, fopen64, (const char *path, const char *mode), (path, mode),
	  fopen_anywhere(path, mode))
WRAP_PATH(FILE *, freopen, (const char *path, const char *mode, FILE *file), (path, mode, file),
	  freopen_anywhere(path, mode, file))
WRAP_PATH(FILE *, freopen64, (const char *path, const char *mode, FILE *file), (path, mode, file),
	  freopen_anywhere(path, mode, file))
