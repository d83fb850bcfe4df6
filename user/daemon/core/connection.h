/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A client's socket. Nothing here blocks, whatever the client does. */
#pragma once

#include "protocol/socket.h"

/* As the kernel saw the client when it connected. */
struct peer {
	pid_t pid;
	uid_t uid;
	gid_t gid;
	uint64_t process; /* the PID, or on a device that serves one user, what its session says */
	uint32_t device; /* which of the daemon's it connected to */
};

struct connection {
	int fd; /* non-blocking; send with protocol_send() */
	struct peer peer;
};

/* Takes over an accepted socket. NULL when its user has too many: the socket is then refused. */
struct connection *connection_open(int fd);

/*
 * As protocol_receive(), with EAGAIN when nothing waits. Use this instead: a client can attach
 * descriptors whose closing blocks, and they give EPROTO here unless fds has been passed. It
 * then takes up to two. Whatever it returns, keep those or give them to connection_close_with().
 */
int connection_receive(struct connection *connection, void *message, size_t *size,
		       struct fd_list *fds);

/* When any client last connected or sent something. */
uint64_t connections_last_heard(void);

/* Remove its loop sources first. Frees it, and gives back its share of QUOTA_CONNECTIONS. */
void connection_close(struct connection *connection);
void connection_close_with(struct connection *connection, const struct fd_list *fds);
