/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reaching a daemon, and passing messages and descriptors. Errors are positive errno values. */
#pragma once

#include <sys/types.h>

#include "protocol/socket_paths.h"
#include "protocol/version.h"

enum {
	/* A daemon that dies gives ECONNRESET, and a standby then answers at the same address. */
	PROTOCOL_ATTEMPTS = 8
};

struct fd_list {
	unsigned int count;
	int fds[XROCE_MAX_FDS];
};

void fd_list_close(struct fd_list *list);

/*
 * ENOENT: no such device. ECONNREFUSED: its daemon died. EPERM: another user poses as its daemon.
 * Calls on *fd time out after 30 s.
 */
int protocol_connect(const char *device, int *fd);
/* The same by its socket's path. A file's holds in whatever network namespace the caller now is. */
int protocol_connect_at(const char *path, int *fd);
/* The same, but EAGAIN at once if the listener's backlog is full. */
int protocol_connect_now(const char *path, int *fd);

/* One message each, with descriptors unless fds is NULL. Neither raises SIGPIPE. */
int protocol_send(int fd, const void *message, size_t size, const struct fd_list *fds);
/* *size is the room, then the length. ECONNRESET at the end, EMSGSIZE if it did not fit. */
int protocol_receive(int fd, void *message, size_t *size, struct fd_list *fds);

/* The daemon's side of a call. A reply with an error leaves without its descriptors. */
int protocol_answer(int fd, struct xroce_reply *reply, const struct fd_list *fds);

/* The two halves of protocol_call(), for a caller that does its own waiting in between. */
int protocol_ask(int fd, struct xroce_request *request, const struct fd_list *fds);
int protocol_take_reply(int fd, int ask_error, struct xroce_reply *reply,
			struct fd_list *reply_fds);

/*
 * Stamps the request with our version, sends it and waits for the reply. Any error comes with
 * reply->reason; EPROTO means another version. The lists may be NULL.
 */
int protocol_call(int fd, struct xroce_request *request, const struct fd_list *request_fds,
		  struct xroce_reply *reply, struct fd_list *reply_fds);

/* Connects and makes the first call, again if the daemon dies meanwhile. Errors are of both. */
int protocol_begin(const char *path, enum xroce_op op, struct xroce_reply *reply, int *fd);
/* The same by the device's name, on a connection that it closes. */
int protocol_call_once(const char *device, enum xroce_op op, struct xroce_reply *reply);
