/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/core/listener.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

static void listen_again(struct watch *watch);

static void accept_one(struct watch *watch)
{
	struct listener *listener = container_of(watch, struct listener, watch);
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0)
		listener->take(listener, fd);
	else if (errno != EAGAIN)
		watch_deadline(watch, clock_now() + 100 * MILLISECOND, listen_again);
}

static void listen_again(struct watch *watch)
{
	watch_readable(watch, container_of(watch, struct listener, watch)->fd, accept_one);
}

void listener_start(struct listener *listener, int fd, void (*take)(struct listener *, int fd))
{
	listener_stop(listener);
	listener->fd = fd;
	listener->take = take;
	listen_again(&listener->watch);
}

void listener_stop(struct listener *listener)
{
	watch_stop(&listener->watch);
	if (listener->take)
		close(listener->fd);
	listener->take = NULL;
}
