/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/listener.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cmdline/text.h"

enum {
	/* Then the supervisor looks for signals, however much the programs have to say. */
	MESSAGES_AT_ONCE = 4096
};

static int epoll = -1;

static int add_source(struct caller *caller)
{
	return epoll_ctl(epoll, EPOLL_CTL_ADD, caller->fd,
			 &(struct epoll_event){ .events = EPOLLIN, .data.ptr = caller });
}

void listener_open(struct listener *listener)
{
	const char *path = text_format(XROCE_ABSTRACT_DIR "/%s/%u/%08x%08x", listener->name,
				       protocol_user(geteuid()), arc4random(), arc4random());
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;

	if (epoll < 0)
		epoll = epoll_create1(EPOLL_CLOEXEC);
	listener->own = (struct caller){ .listener = listener, .fd = fd };
	list_init(&listener->own.node);
	if (bind(fd, (struct sockaddr *)&address, protocol_address(&address, path)) ||
	    listen(fd, SOMAXCONN) || add_source(&listener->own))
		die("cannot listen for the %s: %s", listener->name, strerror(errno));
	snprintf(listener->outer_path, sizeof(listener->outer_path), "%s",
		 getenv(listener->variable) ?: "");
	setenv(listener->variable, path, 1);
}

/* Root's programs may have become another user. False if there is none, or no room for now. */
static bool accept_caller(struct listener *listener)
{
	struct rlimit files;

	/* Only here, since the program must start with the caller's. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	int fd = accept4(listener->own.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct caller *caller = fd < 0 ? NULL : malloc(sizeof(*caller));

	if (caller)
		*caller = (struct caller){ .listener = listener, .fd = fd, .outer = -1 };
	if (!caller || (geteuid() && !protocol_peer_is(fd, protocol_user(geteuid()))) ||
	    add_source(caller)) {
		free(caller);
		return fd >= 0 && !close(fd);
	}
	list_append(&listener->own.node, &caller->node);
	return true;
}

static int hear(struct caller *caller)
{
	int error = caller->listener->hear(caller);

	text_release();
	return error;
}

static void hang_up(struct caller *caller)
{
	caller->listener->hang_up(caller);
	close(caller->fd);
	close(caller->outer);
	list_remove(&caller->node);
	free(caller);
}

void listener_close(struct listener *listener)
{
	/* What is queued stays readable, and nothing is added to it. */
	shutdown(listener->own.fd, SHUT_RD);
	do {
		list_for_each(struct caller, caller, &listener->own.node, node) {
			shutdown(caller->fd, SHUT_RD);
			while (!hear(caller))
				;
			hang_up(caller);
		}
	} while (accept_caller(listener));
	close(listener->own.fd);
}

void listener_pass_on(struct caller *caller, const void *message, size_t size,
		      const struct fd_list *fds)
{
	const char *path = caller->listener->outer_path;

	if (caller->outer >= 0 || (*path && !protocol_connect_now(path, &caller->outer)))
		protocol_send(caller->outer, message, size, fds);
}

int listeners_fd(void)
{
	return epoll;
}

void listeners_hear(void)
{
	struct epoll_event event;

	for (int i = 0; i < MESSAGES_AT_ONCE && epoll_wait(epoll, &event, 1, 0) > 0; i++) {
		struct caller *caller = event.data.ptr;

		if (caller == &caller->listener->own) {
			accept_caller(caller->listener);
			continue;
		}

		int error = hear(caller);

		if (error && error != EAGAIN)
			hang_up(caller);
	}
}
