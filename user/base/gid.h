/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A GID is an IPv6 address, or an IPv4 one as ::ffff:a.b.c.d. */
#pragma once

#include <arpa/inet.h>
#include <string.h>

#include "base/util.h"

enum {
	GID_SIZE = 16,
	GID_IPV4_OFFSET = 12
};

static inline bool gid_is_ipv4(const uint8_t *gid)
{
	return !memcmp(gid, "\0\0\0\0\0\0\0\0\0\0\xff\xff", GID_IPV4_OFFSET);
}

static inline bool gid_is_unspecified(const uint8_t *gid)
{
	return !memcmp(gid, (const uint8_t[GID_SIZE]){ 0 }, GID_SIZE);
}

static inline bool gid_is_multicast(const uint8_t *gid)
{
	return gid_is_ipv4(gid) ? gid[GID_IPV4_OFFSET] >> 4 == 0xe : gid[0] == 0xff;
}

static inline bool gid_is_link_local(const uint8_t *gid)
{
	return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

static inline void gid_from_ipv4(uint8_t *gid, const void *address)
{
	memset(gid, 0, 10);
	gid[10] = gid[11] = 0xff;
	memcpy(gid + GID_IPV4_OFFSET, address, 4);
}

struct gid_text {
	char text[INET6_ADDRSTRLEN];
};

/* As people write the address: an IPv4 one has no prefix. */
static inline struct gid_text gid_format(const uint8_t *gid)
{
	struct gid_text result;
	bool ipv4 = gid_is_ipv4(gid);

	inet_ntop(ipv4 ? AF_INET : AF_INET6, gid + (ipv4 ? GID_IPV4_OFFSET : 0), result.text,
		  sizeof(result.text));
	return result;
}

/* The modified EUI-64 of a MAC: the node GUID, and the low half of GID 0. */
static inline void guid_from_mac(uint8_t *guid, const uint8_t *mac)
{
	const uint8_t eui[8] = { mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5] };

	memcpy(guid, eui, sizeof(eui));
}
