/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's table of this network namespace's UDP sockets. */
#pragma once

#include <netinet/in.h>

#include "base/util.h"

struct udp_socket_entry {
	in_addr_t ipv4; /* 0 in an IPv6 socket */
	uint16_t port;
	uid_t uid;
};

/* Stops at the first for which matches() is true, and returns whether there was one. */
bool udp_sockets_find(bool (*matches)(const struct udp_socket_entry *entry, void *context),
		      void *context);
