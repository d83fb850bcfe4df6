/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The stack that the wrappers of the C library's functions take, which may be a fiber's.
 *
 *   wrapper_stack FOLDER    an empty one, to work in
 */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/queue_pair.h"
#include "common/stack.h"

#define PORT "/sys/class/infiniband/xroce0/ports/1"

enum {
	NEXT_TO_NOTHING = 1 << 10,
	LOOKALIKE = 2 << 10, /* for a path that must be read to tell that it is not ours */
};

static void *library;
static bool failed;

static void judge(const char *call, const char *path, size_t taken, size_t limit)
{
	if (taken <= limit)
		return;
	warnx("%s takes %zu bytes and not %zu, for %s", call, taken, limit, path);
	failed = true;
}

/* The limit is beyond what the C library's own function takes. Its first call may do more. */
#define measure(limit, function, ...)                                       \
	do {                                                                \
		typeof(function) *plain = made(dlsym(library, #function));  \
                                                                            \
		(void)!plain(__VA_ARGS__);                                  \
		size_t own = stack_taken_by((void)!plain(__VA_ARGS__));     \
		size_t all = stack_taken_by((void)!function(__VA_ARGS__));  \
                                                                            \
		judge(#function, path, all > own ? all - own : 0, (limit)); \
	} while (0)

static void try_file(const char *path, size_t limit)
{
	static char text[PATH_MAX];
	static struct statfs file_system;
	static struct statx extended;
	static struct stat status;
	int fd = open(path, O_RDONLY), here = open(".", O_RDONLY);

	if (fd < 0)
		err(1, "%s", path);
	measure(limit, open, path, O_RDONLY);
	measure(limit, openat, here, path, O_RDONLY);
	measure(limit, fopen, path, "r");
	measure(limit, stat, path, &status);
	measure(limit, fstat, fd, &status);
	measure(limit, statx, here, path, 0, STATX_BASIC_STATS, &extended);
	measure(limit, statfs, path, &file_system);
	measure(limit, access, path, R_OK);
	measure(limit, readlink, path, text, sizeof(text));
	measure(limit, realpath, path, text);
	measure(NEXT_TO_NOTHING, read, fd, text, 1);
	measure(NEXT_TO_NOTHING, ioctl, fd, FIONREAD, text);
}

static void try_folder(const char *path, size_t limit)
{
	static struct dirent **entries;
	static char text[PATH_MAX];
	static glob_t found;
	int here = open(".", O_RDONLY), fd = open(path, O_RDONLY);
	DIR *stream = made(opendir(path));

	measure(limit, opendir, path);
	measure(limit, fdopendir, fd);
	measure(limit, scandir, path, &entries, NULL, NULL);
	measure(limit, glob, path, 0, NULL, &found);
	judge("rewinddir", path, stack_taken_by(rewinddir(stream)), limit);
	judge("chdir", path, stack_taken_by(done(chdir(path))), limit);
	judge("fchdir", path, stack_taken_by(done(fchdir(fd))), limit);
	judge("getcwd", path, stack_taken_by(done(-!getcwd(text, sizeof(text)))), limit);
	done(fchdir(here));
}

static void try_others(void)
{
	try_file("/proc/self/status", NEXT_TO_NOTHING);
	try_file("infiniband/verbs.h", LOOKALIKE);
	try_file("/proc/self/cwd/infiniband/verbs.h", LOOKALIKE);
	try_folder("/proc", LOOKALIKE);
	try_folder("infiniband", LOOKALIKE);
}

static void try_mapping_calls(void)
{
	const char *path = "registered memory";
	size_t size = getpagesize();
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);

	made(ibv_reg_mr(made(ibv_alloc_pd(open_device(NULL))), page, size, 0));
	judge("madvise", path, stack_taken_by(done(madvise(page, size, MADV_DONTNEED))),
	      DATA_PATH_STACK);
	judge("mprotect", path, stack_taken_by(done(mprotect(page, size, PROT_NONE))),
	      DATA_PATH_STACK);
	judge("munmap", path, stack_taken_by(done(munmap(page, size))), DATA_PATH_STACK);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: wrapper_stack FOLDER");
	library = made(dlopen(LIBC_SO, RTLD_NOW));
	done(chdir(argv[1]));
	done(mkdir("infiniband", 0700));
	done(close(creat("infiniband/verbs.h", 0600)));
	try_others();
	try_file(PORT "/state", OTHER_STACK);
	try_file(PORT "/gids/0", OTHER_STACK);
	try_file(PORT "/gid_attrs/ndevs/0", OTHER_STACK);
	try_file(PORT "/counters/port_xmit_data", OTHER_STACK);
	try_folder("/sys/class/infiniband", OTHER_STACK);
	try_folder(PORT, OTHER_STACK);
	/* Any relative path may now start in the tree. */
	try_others();
	try_mapping_calls();
	return failed;
}
