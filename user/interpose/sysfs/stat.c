/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* stat(), access() and their kin. */
#include <sys/sysmacros.h>
#include <unistd.h>

#include "interpose/sysfs/lookup.h"

_Static_assert(sizeof(struct stat) == sizeof(struct stat64), "one function serves both");

/* What programs call that were built for glibc before 2.33, as conda-forge's are. */
int __xstat(int version, const char *path, struct stat *status);
int __xstat64(int version, const char *path, struct stat64 *status);
int __lxstat(int version, const char *path, struct stat *status);
int __lxstat64(int version, const char *path, struct stat64 *status);
int __fxstat(int version, int fd, struct stat *status);
int __fxstat64(int version, int fd, struct stat64 *status);
int __fxstatat(int version, int folder, const char *path, struct stat *status, int flags);
int __fxstatat64(int version, int folder, const char *path, struct stat64 *status, int flags);

/* And such a glibc has only those. */
#ifdef __x86_64__
#define STAT_VERSION 1
#else
#define STAT_VERSION 0
#endif

static int old_fstatat(int folder, const char *path, struct stat *status, int flags)
{
	return libc(__fxstatat)(STAT_VERSION, folder, path, status, flags);
}

static int old_stat(const char *path, struct stat *status)
{
	return libc(__xstat)(STAT_VERSION, path, status);
}

static int old_lstat(const char *path, struct stat *status)
{
	return libc(__lxstat)(STAT_VERSION, path, status);
}

static int old_fstat(int fd, struct stat *status)
{
	return libc(__fxstat)(STAT_VERSION, fd, status);
}

static bool look_up_with_flags(struct lookup *lookup, int folder, const char *path, int flags)
{
	if (!*path && flags & AT_EMPTY_PATH)
		return look_up_descriptor(lookup, folder);
	return look_up(lookup, folder, path);
}

SLOW_PATH static int stat_anywhere(int folder, const char *path, void *status, int flags)
{
	LOOKUP(lookup);

	if (!look_up_with_flags(&lookup, folder, path, flags))
		return libc_or(fstatat, old_fstatat)(folder, lookup.real, status, flags);
	if (!lookup.error)
		sysfs_stat(lookup.place, status);
	return report(lookup.error);
}

SLOW_PATH static void restate_handle(int fd, struct stat *status)
{
	LOOKUP(lookup);

	if (look_up_descriptor(&lookup, fd) && !lookup.error)
		sysfs_stat(lookup.place, status);
}

static int after_fstat(int result, int fd, void *status)
{
	if (!result && handle_looks_like(status))
		restate_handle(fd, status);
	return result;
}

#define WRAP_STAT(name, old_name, substitute, type, flags)                                    \
	WRAP_PATH_OR(int, name, substitute, (const char *path, type *status), (path, status), \
		     stat_anywhere(AT_FDCWD, path, status, flags))                            \
	WRAP_PATH(int, old_name, (int version, const char *path, type *status),               \
		  (version, path, status), stat_anywhere(AT_FDCWD, path, status, flags))

#define WRAP_FSTATAT(name, old_name, type)                                                      \
	WRAP_PATH_OR(int, name, old_fstatat,                                                    \
		     (int folder, const char *path, type *status, int flags),                   \
		     (folder, path, status, flags), stat_anywhere(folder, path, status, flags)) \
	WRAP_PATH(int, old_name,                                                                \
		  (int version, int folder, const char *path, type *status, int flags),         \
		  (version, folder, path, status, flags),                                       \
		  stat_anywhere(folder, path, status, flags))

#define WRAP_FSTAT(name, old_name, type)                                              \
	EXPORT int name(int fd, type *status)                                         \
	{                                                                             \
		return after_fstat(libc_or(name, old_fstat)(fd, status), fd, status); \
	}                                                                             \
	EXPORT int old_name(int version, int fd, type *status)                        \
	{                                                                             \
		return after_fstat(libc(old_name)(version, fd, status), fd, status);  \
	}

WRAP_STAT(stat, __xstat, old_stat, struct stat, 0)
WRAP_STAT(stat64, __xstat64, old_stat, struct stat64, 0)
WRAP_STAT(lstat, __lxstat, old_lstat, struct stat, AT_SYMLINK_NOFOLLOW)
WRAP_STAT(lstat64, __lxstat64, old_lstat, struct stat64, AT_SYMLINK_NOFOLLOW)
WRAP_FSTATAT(fstatat, __fxstatat, struct stat)
WRAP_FSTATAT(fstatat64, __fxstatat64, struct stat64)
WRAP_FSTAT(fstat, __fxstat, struct stat)
WRAP_FSTAT(fstat64, __fxstat64, struct stat64)

static struct statx_timestamp timestamp_of(struct timespec time)
{
	return (struct statx_timestamp){ .tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec };
}

SLOW_PATH static int statx_anywhere(int folder, const char *path, int flags, unsigned int mask,
				    struct statx *extended)
{
	LOOKUP(lookup);
	struct stat status;

	if (!look_up_with_flags(&lookup, folder, path, flags))
		return libc(statx)(folder, lookup.real, flags, mask, extended);
	if (lookup.error)
		return report(lookup.error);
	sysfs_stat(lookup.place, &status);
	*extended = (struct statx){
		.stx_mask = STATX_BASIC_STATS,
		.stx_blksize = status.st_blksize,
		.stx_nlink = status.st_nlink,
		.stx_mode = status.st_mode,
		.stx_ino = status.st_ino,
		.stx_size = status.st_size,
		.stx_blocks = status.st_blocks,
		.stx_atime = timestamp_of(status.st_atim),
		.stx_ctime = timestamp_of(status.st_ctim),
		.stx_mtime = timestamp_of(status.st_mtim),
		.stx_rdev_major = major(status.st_rdev),
		.stx_rdev_minor = minor(status.st_rdev),
		.stx_dev_major = major(status.st_dev),
		.stx_dev_minor = minor(status.st_dev),
	};
	return 0;
}

WRAP_PATH(int, statx,
	  (int folder, const char *path, int flags, unsigned int mask, struct statx *extended),
	  (folder, path, flags, mask, extended),
	  statx_anywhere(folder, path, flags, mask, extended))

SLOW_PATH static int access_anywhere(int folder, const char *path, int wanted, int flags)
{
	LOOKUP(lookup);
	struct stat status;

	if (!look_up_with_flags(&lookup, folder, path, flags)) {
		/* With no flags it is the older system call, which every sandbox allows. */
		if (folder == AT_FDCWD && !flags)
			return libc(access)(lookup.real, wanted);
		return libc(faccessat)(folder, lookup.real, wanted, flags);
	}
	if (lookup.error)
		return report(lookup.error);
	sysfs_stat(lookup.place, &status);
	return report(wanted & ~(status.st_mode & S_IRWXO) ? EACCES : 0);
}

WRAP_PATH(int, access, (const char *path, int wanted), (path, wanted),
	  access_anywhere(AT_FDCWD, path, wanted, 0))
WRAP_PATH(int, eaccess, (const char *path, int wanted), (path, wanted),
	  access_anywhere(AT_FDCWD, path, wanted, AT_EACCESS))
WRAP_PATH(int, euidaccess, (const char *path, int wanted), (path, wanted),
	  access_anywhere(AT_FDCWD, path, wanted, AT_EACCESS))
WRAP_PATH(int, faccessat, (int folder, const char *path, int wanted, int flags),
	  (folder, path, wanted, flags), access_anywhere(folder, path, wanted, flags))
