/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "interpose/sysfs/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/decimal.h"
#include "interpose/libc.h"

#define MARK "xroce-sysfs."
#define UNIQUE "XXXXXX"
#define DELETED " (deleted)"
#define DESCRIPTORS "/proc/thread-self/fd/"

enum {
	/* No ordinary file is sticky. */
	HANDLE_MODE = S_ISVTX | 0444,
	SEALS = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL,
};

static bool folders_in_use;

static void note_folder(void)
{
	__atomic_store_n(&folders_in_use, true, __ATOMIC_RELAXED);
}

bool handle_folders_in_use(void)
{
	return __atomic_load_n(&folders_in_use, __ATOMIC_RELAXED);
}

__attribute__((constructor)) static void note_inherited_directory(void)
{
	int saved_errno = errno;
	char first;

	if (syscall(SYS_getcwd, &first, sizeof(first)) < 0 && errno == ENOENT)
		note_folder();
	errno = saved_errno;
}

bool handle_looks_like(const struct stat *status)
{
	return !status->st_nlink && status->st_mode == (S_IFREG | HANDLE_MODE);
}

static int write_content(const struct sysfs_place *place, int fd)
{
	const struct sysfs_node *node = place->node;
	int error = node->show ? node->show(place, fd) : 0;

	if (error)
		return error;
	return node->text && dprintf(fd, "%s\n", node->text) < 0 ? errno : 0;
}

static int fill(const struct sysfs_place *place, int fd)
{
	int error = write_content(place, fd);

	if (error)
		return error;
	if (lseek(fd, 0, SEEK_SET))
		return errno;
	if (fchmod(fd, HANDLE_MODE))
		return errno;
	return fcntl(fd, F_ADD_SEALS, SEALS) ? errno : 0;
}

static int open_memfd(const struct sysfs_place *place, int flags, int *fd)
{
	char name[sizeof(MARK UNIQUE) + SYSFS_PATH_SIZE];

	snprintf(name, sizeof(name), MARK UNIQUE "%s", place->path);
	*fd = memfd_create(name, MFD_ALLOW_SEALING | (flags & O_CLOEXEC ? MFD_CLOEXEC : 0));
	if (*fd < 0)
		return errno;
	if (place->node->children)
		note_folder();

	int error = fill(place, *fd);

	if (error)
		close(*fd);
	return error;
}

static int open_pipe(const struct sysfs_place *place, int flags, int *fd)
{
	int ends[2];

	if (pipe2(ends, flags & O_CLOEXEC))
		return errno;

	int error = write_content(place, ends[1]);

	close(ends[1]);
	if (error)
		close(ends[0]);
	*fd = ends[0];
	return error;
}

/* RLIMIT_FSIZE holds for a memfd too, and raises SIGXFSZ. */
static bool may_outgrow_a_file(const struct sysfs_node *node)
{
	struct rlimit size;

	return (node->show || node->text) && !getrlimit(RLIMIT_FSIZE, &size) &&
	       size.rlim_cur < PIPE_BUF;
}

int handle_open(const struct sysfs_place *place, int flags, int *fd)
{
	int error = may_outgrow_a_file(place->node) ? open_pipe(place, flags, fd)
						    : open_memfd(place, flags, fd);

	if (error != ENODATA)
		return error;
	/* Reading an epoll descriptor gives EINVAL. NCCL takes a failure to open for fatal. */
	*fd = epoll_create1(flags & O_CLOEXEC ? EPOLL_CLOEXEC : 0);
	return *fd < 0 ? errno : 0;
}

/* Makes the folders that follow the first `made` bytes of the path, enters it, and removes them. */
static int enter_for_a_moment(char *path, size_t made)
{
	if (!path[made])
		return libc(chdir)(path) ? errno : 0;

	char *end = strchrnul(path + made + 1, '/');
	char following = *end;

	*end = 0;
	if (mkdir(path, 0700))
		return errno;
	/* Whatever the umask, and for whichever user the process becomes. */
	chmod(path, 0755);
	*end = following;

	int error = enter_for_a_moment(path, end - path);

	*end = 0;
	rmdir(path);
	return error;
}

/* The whole path is mirrored, so that ".." in a call that we do not wrap finds nothing real. */
static int change_directory_under(const char *scratch, const struct sysfs_place *folder)
{
	char path[PATH_MAX];
	size_t length = snprintf(path, sizeof(path), "%s/" MARK UNIQUE, scratch);

	if (length + SYSFS_PATH_SIZE > sizeof(path))
		return ENAMETOOLONG;
	if (!mkdtemp(path))
		return errno;
	memcpy(path + length, folder->path, SYSFS_PATH_SIZE);

	int error = enter_for_a_moment(path, length);

	path[length] = 0;
	rmdir(path);
	return error;
}

int handle_change_directory(const struct sysfs_place *folder)
{
	const char *scratch = secure_getenv("TMPDIR");

	note_folder();
	if (scratch && *scratch == '/' && !change_directory_under(scratch, folder))
		return 0;
	return change_directory_under(P_tmpdir, folder);
}

enum handle_kind handle_path(int fd, char *path, size_t size)
{
	char link[sizeof(DESCRIPTORS) + DECIMAL_SIZE] = DESCRIPTORS;

	append_decimal(link, fd);

	ssize_t length =
		libc(readlink)(fd == AT_FDCWD ? "/proc/thread-self/cwd" : link, path, size);

	if (length <= 0 || *path != '/')
		return HANDLE_UNKNOWN;
	if ((size_t)length == size)
		return HANDLE_TOO_LONG;
	path[length] = 0;

	char *mark = strstr(path, MARK);
	char *start = mark ? strchr(mark, '/') : NULL;
	char *end = start ? strstr(start, DELETED) : NULL;

	if (!end)
		return HANDLE_REAL;
	*end = 0;
	memmove(path, start, end - start + 1);
	return HANDLE_OURS;
}
