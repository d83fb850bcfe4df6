/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether a packet of some size reaches a host. It needs no privilege, and nothing on the host. */
#pragma once

#include <netdb.h>

#include "base/util.h"

enum probe_result {
	PROBE_ARRIVED,
	PROBE_TOO_BIG,
	PROBE_UNREACHABLE, /* says this host or a router */
	PROBE_SILENCE,
};

/* size is that of the IP packet, which may not be fragmented. */
enum probe_result probe(const struct addrinfo *peer, unsigned int size);

void address_to_gid(uint8_t *gid, const struct sockaddr *address);
