/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/core/listener.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

static void listen_again(struct loop_source *source);

static void accept_one(struct loop_source *source)
{
	struct listener *listener = container_of(source, struct listener, source);
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0)
		listener->take(listener, fd);
	else if (errno != EAGAIN)
		loop_on_deadline(source, clock_now() + 100 * MILLISECOND, listen_again);
}

static void listen_again(struct loop_source *source)
{
	loop_on_readable(source, container_of(source, struct listener, source)->fd, accept_one);
}

void listener_start(struct listener *listener, int fd, void (*take)(struct listener *, int fd))
{
	listener_stop(listener);
	listener->fd = fd;
	listener->take = take;
	listen_again(&listener->source);
}

void listener_stop(struct listener *listener)
{
	loop_remove(&listener->source);
	if (listener->take)
		close(listener->fd);
	listener->take = NULL;
}
