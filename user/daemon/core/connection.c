/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/core/connection.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/core/loop.h"
#include "daemon/core/quota.h"

enum {
	MOST_REQUEST_FDS = 2,
	/* To rejoin a daemon, a direct client also brings its sockets on the interface's queues. */
	MOST_ROOT_FDS = MOST_REQUEST_FDS + XROCE_MAX_DIRECT_QUEUES,
};

struct full_connection {
	struct connection public;
	bool charged;
	struct fd_list strays;
	struct job closing;
};

static uint64_t last_heard;

uint64_t connections_last_heard(void)
{
	return last_heard;
}

struct connection *connection_open(int fd)
{
	struct full_connection *full = calloc(1, sizeof(*full));
	struct ucred who;
	socklen_t size = sizeof(who);

	if (!full || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &who, &size)) {
		free(full);
		close(fd);
		return NULL;
	}
	full->public = (struct connection){ fd, { who.pid, who.uid, who.gid, .process = who.pid } };
	last_heard = clock_now();
	full->charged = quota_take(who.uid, QUOTA_CONNECTIONS, 1);
	if (full->charged)
		return &full->public;

	struct xroce_reply reply = { 0 };

	quota_refuse(&reply, QUOTA_CONNECTIONS);
	protocol_answer(fd, &reply, NULL);
	connection_close(&full->public);
	return NULL;
}

/* Peeks first: while the queue holds the descriptors, dropping our copies cannot block. */
int connection_receive(struct connection *connection, void *message, size_t *size,
		       struct fd_list *fds)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(MOST_ROOT_FDS * sizeof(int))];
	} control;
	struct iovec data = { message, *size };
	struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };

	if (fds) {
		fds->count = 0;
		header.msg_control = &control;
		header.msg_controllen = connection->peer.uid
						? CMSG_SPACE(MOST_REQUEST_FDS * sizeof(int))
						: sizeof(control);
	}

	ssize_t length = recvmsg(connection->fd, &header, MSG_PEEK | MSG_CMSG_CLOEXEC);

	if (length < 0)
		return errno;
	last_heard = clock_now();
	if (fds && header.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		fds->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->fds, CMSG_DATA(&control.header), fds->count * sizeof(int));
	}
	if (header.msg_flags & MSG_CTRUNC)
		return EPROTO;
	*size = length;
	if (!length)
		return ECONNRESET;
	if (recv(connection->fd, NULL, 0, 0) < 0)
		return errno;
	return header.msg_flags & MSG_TRUNC ? EMSGSIZE : 0;
}

static void close_descriptors(struct job *job)
{
	struct full_connection *full = container_of(job, struct full_connection, closing);
	char byte;

	/* With a request unread, the client would get ECONNRESET instead of our last reply. */
	while (recv(full->public.fd, &byte, sizeof(byte), 0) > 0)
		;
	close(full->public.fd);
	fd_list_close(&full->strays);
}

static void forget(struct job *job)
{
	struct full_connection *full = container_of(job, struct full_connection, closing);

	if (full->charged)
		quota_give(full->public.peer.uid, QUOTA_CONNECTIONS, 1);
	free(full);
}

void connection_close_with(struct connection *connection, const struct fd_list *fds)
{
	struct full_connection *full = container_of(connection, struct full_connection, public);

	if (fds)
		full->strays = *fds;
	shutdown(connection->fd, SHUT_RDWR);
	/* The client may have sent us a socket with SO_LINGER. */
	job_start_impatient(&full->closing, close_descriptors, forget);
}

void connection_close(struct connection *connection)
{
	connection_close_with(connection, NULL);
}
