/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL
};

int shared_memory_create(const char *name, size_t size, int *fd)
{
	int made = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (made < 0)
		return errno;
	if (ftruncate(made, (off_t)size) || fcntl(made, F_ADD_SEALS, SEALS)) {
		int error = errno;

		close(made);
		return error;
	}
	*fd = made;
	return 0;
}

bool shared_memory_is_sound(int fd, size_t size)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && (seals & SEALS) == SEALS && !fstat(fd, &status) &&
	       status.st_size == (off_t)size;
}
