/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A private network: one daemon's devices, on hosts that exist only by their addresses. */
#pragma once

#include <linux/types.h>

#include "xroce/limits.h"

/* All zero where there is no private network. */
struct xroce_network {
	__u8 hosts;
	__u8 rails; /* devices on each host */
};

/* Which of a network's devices. Hosts count from 1, and rails from 0. */
struct xroce_position {
	__u8 host, rail;
};

/* Its GUID and GID 0 come from this, and so end as its address 127.0.RAIL.HOST does. */
#define XROCE_PRIVATE_MAC(position)                              \
	{                                                        \
		2, 'x', 'r', 0, (position).rail, (position).host \
	}

static inline unsigned int xroce_position_index(struct xroce_network network,
						struct xroce_position position)
{
	return position.host ? (position.host - 1) * network.rails + position.rail : 0;
}

/* The device whose address this is, if it is anybody's. The machine's own are host 1's. */
static inline struct xroce_position xroce_position_of(struct xroce_network network, const __u8 *gid)
{
	static const __u8 ipv4[] = { [10] = 0xff, 0xff, 127, 0 };
	static const __u8 link_local[] = { 0xfe, 0x80, [8] = 0, 'x', 'r', 0xff, 0xfe, 0 };
	struct xroce_position position = { gid[15], gid[14] };

	if ((!__builtin_memcmp(gid, ipv4, sizeof(ipv4)) ||
	     !__builtin_memcmp(gid, link_local, sizeof(link_local))) &&
	    position.host && position.host <= network.hosts && position.rail < network.rails)
		return position;
	return (struct xroce_position){ !!network.hosts, 0 };
}

/* A bit for each host, from host 1, and for each rail. Either is 0 for all. */
struct xroce_position_set {
	__u64 hosts;
	__u64 rails;
};

static inline int xroce_position_set_has(const struct xroce_position_set *positions,
					 struct xroce_position position)
{
	return (!positions->hosts ||
		(position.host && positions->hosts >> (position.host - 1) & 1)) &&
	       (!positions->rails || positions->rails >> position.rail & 1);
}
