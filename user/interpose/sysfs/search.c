/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* scandir() and glob(), which inside the C library would go round our opendir(). */
#include <glob.h>
#include <stdlib.h>

#include "interpose/sysfs/lookup.h"

typedef int filter_fn(const struct dirent *entry);

static int choose(const struct dirent *entries, size_t count, struct dirent **chosen,
		  filter_fn *filter)
{
	int taken = 0;

	for (size_t i = 0; i < count; i++) {
		if (filter && !filter(&entries[i]))
			continue;
		chosen[taken] = malloc(sizeof(*entries));
		if (!chosen[taken]) {
			while (taken)
				free(chosen[--taken]);
			return -1;
		}
		*chosen[taken++] = entries[i];
	}
	return taken;
}

SLOW_PATH static int scan_anywhere(int folder, const char *path, void *result, void *filter,
				   void *order)
{
	struct dirent *entries;
	LOOKUP(lookup);
	size_t count;

	if (!look_up(&lookup, folder, path))
		return libc(scandirat)(folder, lookup.real, result, filter, order);
	if (require_folder(&lookup))
		return report(lookup.error);

	int error = sysfs_list(lookup.place, &entries, &count);

	if (error)
		return report(error);

	struct dirent **chosen = calloc(count, sizeof(*chosen));
	int taken = chosen ? choose(entries, count, chosen, filter) : -1;

	free(entries);
	if (taken < 0) {
		free(chosen);
		return report(ENOMEM);
	}
	if (order)
		qsort(chosen, taken, sizeof(*chosen), order);
	*(struct dirent ***)result = chosen;
	return taken;
}

#define SCAN_PARAMETERS(entry)                                           \
	const char *path, entry ***result, int (*filter)(const entry *), \
		int (*order)(const entry **, const entry **)

#define WRAP_SCANDIR(name, name_at, entry)                                            \
	WRAP_PATH(int, name, (SCAN_PARAMETERS(entry)), (path, result, filter, order), \
		  scan_anywhere(AT_FDCWD, path, result, filter, order))               \
	WRAP_PATH(int, name_at, (int folder, SCAN_PARAMETERS(entry)),                 \
		  (folder, path, result, filter, order),                              \
		  scan_anywhere(folder, path, result, filter, order))

WRAP_SCANDIR(scandir, scandirat, struct dirent)
WRAP_SCANDIR(scandir64, scandirat64, struct dirent64)

static void *open_folder(const char *path)
{
	return opendir(path);
}

static struct dirent *read_folder(void *dir)
{
	return readdir(dir);
}

static void close_folder(void *dir)
{
	closedir(dir);
}

static int glob_anywhere(const char *pattern, int flags, int (*on_error)(const char *, int),
			 glob_t *found)
{
	found->gl_opendir = open_folder;
	found->gl_readdir = read_folder;
	found->gl_closedir = close_folder;
	found->gl_stat = stat;
	found->gl_lstat = lstat;

	int result = libc(glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);

	found->gl_flags &= ~GLOB_ALTDIRFUNC;
	return result;
}

/*
 * A program that was built before glibc 2.27 and brings its own functions, as make does, has set no
 * gl_lstat, which today's glob() would call. So each must reach the version that it was built for.
 */
#ifdef __x86_64__
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

/* GCC's link-time optimizer needs the attribute, which clang lacks. */
#if __has_attribute(symver)
#define EXPORT_AS(wrapper, symbol) EXPORT __typeof__(glob) wrapper __attribute__((symver(symbol)))
#else
#define EXPORT_AS(wrapper, symbol)       \
	EXPORT __typeof__(glob) wrapper; \
	__asm__(".symver " #wrapper ", " symbol)
#endif

#define WRAP_GLOB(wrapper, symbol, real)                                                   \
	EXPORT_AS(wrapper, symbol);                                                        \
	int wrapper(const char *path, int flags, int (*on_error)(const char *, int),       \
		    glob_t *found)                                                         \
	{                                                                                  \
		if (flags & GLOB_ALTDIRFUNC || !may_be_ours(path))                         \
			return ((__typeof__(glob) *)(real))(path, flags, on_error, found); \
		return glob_anywhere(path, flags, on_error, found);                        \
	}

WRAP_GLOB(wrapped_glob, "glob@@GLIBC_2.27", libc(glob))
WRAP_GLOB(wrapped_glob64, "glob64@@GLIBC_2.27", (void *)libc(glob64))
WRAP_GLOB(wrapped_first_glob, "glob@" FIRST_VERSION, dlvsym(RTLD_NEXT, "glob", FIRST_VERSION))
WRAP_GLOB(wrapped_first_glob64, "glob64@" FIRST_VERSION, dlvsym(RTLD_NEXT, "glob64", FIRST_VERSION))
