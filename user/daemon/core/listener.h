/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Accepting connections. */
#pragma once

#include "daemon/core/loop.h"

/* It starts zeroed. */
struct listener {
	struct loop_source source;
	int fd;
	void (*take)(struct listener *listener, int fd); /* gets each new socket, non-blocking */
};

/* Takes over a listening socket, in place of any earlier one. */
void listener_start(struct listener *listener, int fd, void (*take)(struct listener *, int fd));
void listener_stop(struct listener *listener);
