/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cmdline/text.h"
#include "daemon/shared_memory.h"
#include "xroce/limits.h"

static int fds[STORED_SOCKETS + XROCE_MAX_PORTS];
static unsigned int count;

int store_get(unsigned int index)
{
	return index < count ? fds[index] : -1;
}

void store_put(unsigned int index, int fd)
{
	while (count <= index)
		fds[count++] = -1;
	fds[index] = fd;
}

unsigned int store_count(void)
{
	return count;
}

void *store_map(enum stored index, const char *name, size_t size)
{
	int fd = store_get(index), error = fd < 0 ? shared_memory_create(name, size, &fd) : 0;

	if (error) {
		errno = error;
		return NULL;
	}
	store_put(index, fd);

	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return NULL;
	/* A core dump would fill its holes. */
	madvise(start, size, MADV_DONTDUMP);
	return start;
}

const char *store_bequeath(void)
{
	const char *numbers = "";

	for (unsigned int i = 0; i < count; i++) {
		fcntl(fds[i], F_SETFD, 0);
		numbers = text_format("%s %d", numbers, fds[i]);
	}
	return numbers;
}

void store_close(unsigned int first)
{
	while (count > first)
		if (fds[--count] >= 0)
			close(fds[count]);
}
