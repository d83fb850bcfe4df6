/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kinds of address that binding treats specially. */
#pragma once

#include "base/gid.h"

static inline bool address_equals(const uint8_t *a, const uint8_t *b)
{
	return !memcmp(a, b, GID_SIZE);
}

static inline bool address_is_wildcard(const uint8_t *gid)
{
	static const uint8_t zero[GID_SIZE];
	size_t start = gid_is_ipv4(gid) ? GID_IPV4_OFFSET : 0;

	return !memcmp(gid + start, zero, GID_SIZE - start);
}

static inline bool address_is_loopback(const uint8_t *gid)
{
	static const uint8_t ipv6_loopback[GID_SIZE] = { [GID_SIZE - 1] = 1 };

	return gid_is_ipv4(gid) ? gid[GID_IPV4_OFFSET] == 127 : address_equals(gid, ipv6_loopback);
}

/*
 * Such an address is bound on every device. A private network's devices have loopback addresses,
 * but programs count on binding to localhost, which is a device's only on host 1. Outside a private
 * network the host is 0.
 */
static inline bool address_names_no_device(const uint8_t *gid, unsigned int host)
{
	static const uint8_t localhost[] = { 127, 0, 0, 1 };

	if (!address_is_loopback(gid))
		return address_is_wildcard(gid);
	return !host || (host != 1 && (!gid_is_ipv4(gid) || !memcmp(gid + GID_IPV4_OFFSET,
								    localhost, sizeof(localhost))));
}
