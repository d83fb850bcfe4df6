/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The sockets on which a run's supervisor hears from the library in its programs. */
#pragma once

#include "base/list.h"
#include "protocol/socket.h"

/* A connection from one of the programs. */
struct caller {
	struct list node;
	struct listener *listener;
	int fd;
	int outer; /* its connection to a run around this one, or -1 */
	void *state; /* for the listener's own use; NULL at first */
};

struct listener {
	const char *name;
	const char *variable; /* hands its address down */
	/* Takes one message. Returns 0, EAGAIN if there is none, or an error that ends the call. */
	int (*hear)(struct caller *caller);
	void (*hang_up)(struct caller *caller);

	struct caller own; /* the listening socket, and the head of the callers' list */
	char outer_path[PROTOCOL_PATH_SIZE];
};

/* Tells the programs that start from here on. */
void listener_open(struct listener *listener);
/* Hears all that has been sent so far, and hangs up on those that still run. */
void listener_close(struct listener *listener);
/* Repeats a message to the same listener of a run around this one, if there is one. */
void listener_pass_on(struct caller *caller, const void *message, size_t size,
		      const struct fd_list *fds);

/* Readable while listeners_hear() has work, or -1. */
int listeners_fd(void);
void listeners_hear(void);
