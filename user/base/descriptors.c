/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/util.h"

enum {
	/* Each fork copies the table up to the highest number, so not much higher. */
	HIDING_PLACE = 512,
	/* As a file's signal for O_ASYNC. No file of ours has that flag, and nothing uses this. */
	MARK = SIGSTKFLT,
	MARKED = 1
};

/* By number, up to the default of fs.nr_open. 0 where none is kept. */
static uint32_t identities[1 << 20];

static uint32_t kept_as(int fd)
{
	return (size_t)fd < ARRAY_SIZE(identities)
		       ? __atomic_load_n(&identities[fd], __ATOMIC_RELAXED)
		       : 0;
}

static void record(int fd, uint32_t identity)
{
	if ((size_t)fd < ARRAY_SIZE(identities))
		__atomic_store_n(&identities[fd], identity, __ATOMIC_RELAXED);
}

/* All eventfds, timers and epoll sets share one inode, so what is not a socket bears a mark. */
static uint32_t mark_of(int fd)
{
	return fcntl(fd, F_GETSIG) == MARK ? MARKED : 0;
}

static uint32_t cookie_of(int fd)
{
	uint64_t cookie;

	if (getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) }))
		return 0;
	return cookie | 1U << 31;
}

/* close() is a cancellation point, and the caller may hold a lock. */
static void close_now(int fd)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	close(fd);
	pthread_setcancelstate(cancel_state, NULL);
}

/* It stays where it is if there is no room. */
static int move_up(int fd, int least)
{
	int moved;

	while ((moved = fcntl(fd, F_DUPFD_CLOEXEC, least)) >= 0 && kept_as(moved)) {
		close_now(moved);
		least = moved + 1;
	}
	if (moved < 0)
		return fd;
	close_now(fd);
	return moved;
}

static int keep_from(int fd, int least)
{
	if (fd < 0)
		return fd;
	if (fd < least || kept_as(fd))
		fd = move_up(fd, least);

	int error = errno;
	uint32_t identity = cookie_of(fd);

	if (!identity && !fcntl(fd, F_SETSIG, MARK))
		identity = MARKED;
	record(fd, identity);
	errno = error;
	return fd;
}

/* A program that was started without its standard streams would print into it. */
int descriptor_keep(int fd)
{
	return keep_from(fd, STDERR_FILENO + 1);
}

int descriptor_hide(int fd)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	return keep_from(fd, (int)MIN(limit.rlim_cur / 2, HIDING_PLACE));
}

bool descriptor_is_lost(int fd)
{
	uint32_t identity = kept_as(fd);
	int error = errno;
	bool lost = identity && identity != (identity == MARKED ? mark_of(fd) : cookie_of(fd));

	errno = error;
	return lost;
}

void descriptor_close(int fd)
{
	bool lost = descriptor_is_lost(fd);

	record(fd, 0);
	if (fd >= 0 && !lost)
		close_now(fd);
}
