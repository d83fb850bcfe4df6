/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum {
	SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL
};

/* With a mapping asked for, that is the only way to write it. */
static int create(const char *name, size_t size, int *fd, void **mapping)
{
	int made = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *start = NULL;

	if (made < 0)
		return errno;
	if (mapping)
		start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, made, 0);
	if (start == MAP_FAILED || ftruncate(made, (off_t)size) ||
	    fcntl(made, F_ADD_SEALS, SEALS | (mapping ? F_SEAL_FUTURE_WRITE : 0))) {
		int error = errno;

		if (start && start != MAP_FAILED)
			munmap(start, size);
		close(made);
		return error;
	}
	if (mapping)
		*mapping = start;
	*fd = made;
	return 0;
}

int shared_memory_create(const char *name, size_t size, int *fd)
{
	return create(name, size, fd, NULL);
}

int shared_memory_publish(const char *name, size_t size, int *fd, void **mapping)
{
	return create(name, size, fd, mapping);
}

/* Not of huge pages, where a store into a hole raises SIGBUS once the pool is empty. */
bool shared_memory_is_sound(int fd, size_t size)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs file_system;
	struct stat status;

	return seals >= 0 && (seals & SEALS) == SEALS && !fstat(fd, &status) &&
	       status.st_size == (off_t)size && !fstatfs(fd, &file_system) &&
	       file_system.f_type == TMPFS_MAGIC;
}
