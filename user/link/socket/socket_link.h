/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The socket link: ordinary UDP sockets, which need no privilege. */
#pragma once

#include "link/link.h"

extern const struct link_kind socket_link_kind;

/* Takes a batch from a socket of the group that nobody has, and counts and captures it as usual. */
void socket_link_drain(struct link *link, int socket, uint64_t now);
