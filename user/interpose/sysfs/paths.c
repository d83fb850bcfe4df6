/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The working directory, and canonical paths. */
#include <stdlib.h>
#include <unistd.h>

#include "interpose/sysfs/lookup.h"

/* What _FORTIFY_SOURCE calls. */
char *__getcwd_chk(char *buffer, size_t size, size_t room);
char *__realpath_chk(const char *path, char *buffer, size_t room);

static int change_to(struct lookup *lookup)
{
	if (require_folder(lookup))
		return report(lookup->error);
	return report(handle_change_directory(lookup->place));
}

SLOW_PATH static int chdir_anywhere(const char *path)
{
	LOOKUP(lookup);

	return look_up(&lookup, AT_FDCWD, path) ? change_to(&lookup) : libc(chdir)(lookup.real);
}

SLOW_PATH static int fchdir_anywhere(int fd)
{
	LOOKUP(lookup);

	return look_up_descriptor(&lookup, fd) ? change_to(&lookup) : libc(fchdir)(fd);
}

WRAP_PATH(int, chdir, (const char *path), (path), chdir_anywhere(path))

EXPORT int fchdir(int fd)
{
	return handle_folders_in_use() ? fchdir_anywhere(fd) : libc(fchdir)(fd);
}

/* Into the caller's buffer, or without one into a new one of that size, or of any if it is 0. */
static char *give_path(const char *path, char *buffer, size_t size)
{
	size_t needed = strlen(path) + 1;

	if (!buffer && !size)
		size = needed;
	if (size < needed)
		return report_null(ERANGE);
	if (!buffer)
		buffer = malloc(size);
	return buffer ? memcpy(buffer, path, needed) : NULL;
}

SLOW_PATH static char *name_deleted_directory(char *buffer, size_t size)
{
	char path[PATH_MAX];

	if (handle_path(AT_FDCWD, path, sizeof(path)) != HANDLE_OURS)
		return report_null(ENOENT);
	return give_path(path, buffer, size);
}

static char *after_getcwd(char *result, char *buffer, size_t size)
{
	if (result || errno != ENOENT)
		return result;
	return descriptor_may_be_ours(AT_FDCWD) ? name_deleted_directory(buffer, size)
						: report_null(ENOENT);
}

EXPORT char *getcwd(char *buffer, size_t size)
{
	return after_getcwd(libc(getcwd)(buffer, size), buffer, size);
}

EXPORT char *__getcwd_chk(char *buffer, size_t size, size_t room)
{
	return after_getcwd(libc(__getcwd_chk)(buffer, size, room), buffer, size);
}

EXPORT char *get_current_dir_name(void)
{
	return after_getcwd(libc(get_current_dir_name)(), NULL, 0);
}

SLOW_PATH static char *realpath_anywhere(const char *path, char *buffer, size_t room)
{
	LOOKUP(lookup);

	if (!look_up(&lookup, AT_FDCWD, path))
		return libc(__realpath_chk)(lookup.real, buffer, room);
	if (lookup.error)
		return report_null(lookup.error);
	return give_path(lookup.place->path, buffer, buffer ? room : 0);
}

WRAP_PATH(char *, realpath, (const char *path, char *buffer), (path, buffer),
	  realpath_anywhere(path, buffer, PATH_MAX))
WRAP_PATH(char *, __realpath_chk, (const char *path, char *buffer, size_t room),
	  (path, buffer, room), realpath_anywhere(path, buffer, room))
WRAP_PATH(char *, canonicalize_file_name, (const char *path), (path),
	  realpath_anywhere(path, NULL, PATH_MAX))
