/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's routes and neighbours, with addresses as GIDs. No call waits for the network. */
#pragma once

#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/gid.h"

struct next_hop {
	uint32_t ifindex;
	bool through_gateway;
	bool local; /* the address is this host's */
	uint8_t gid[GID_SIZE];
	uint8_t source[GID_SIZE];
};

/* A new socket costs more than a lookup. From then on, lookups are for one thread and namespace. */
int route_keep_socket(void);

/* sgid may be NULL, and ifindex 0. Returns 0 or ENETUNREACH. */
int route_find_next_hop(const uint8_t *sgid, const uint8_t *dgid, uint32_t ifindex, uint32_t flags,
			struct next_hop *hop);

/* EAGAIN while the kernel asks for the MAC address, and EHOSTUNREACH once it has given up. */
int route_find_neighbour(const struct next_hop *hop, uint8_t *mac);

/* The same without privilege. Where the kernel keeps no such neighbour, it returns 0 and no MAC. */
int route_await_neighbour(const struct next_hop *hop, uint8_t *mac);

struct neighbour {
	uint32_t ifindex;
	uint8_t gid[GID_SIZE];
	uint16_t state;
	bool known; /* its MAC address is */
	uint8_t mac[6];
	uint64_t age_ms;
};

struct prefix {
	uint8_t gid[GID_SIZE];
	unsigned int bits; /* of the GID */
};

/* These take the kernel's news, and return false for what is not IP. */
bool route_parse_neighbour(const struct nlmsghdr *message, struct neighbour *neighbour);
bool route_parse_prefix(const struct nlmsghdr *message, struct prefix *prefix);

bool prefix_holds(const struct prefix *prefix, const uint8_t *gid);

struct default_route {
	uint32_t ifindex; /* of its first next hop */
	uint32_t metric;
	bool ipv6, in_main_table;
};

typedef void default_route_visitor(void *context, const struct default_route *route);

/* Those of all tables. EINTR: they changed meanwhile. */
int default_routes_visit(default_route_visitor *visit, void *context);

/* The gateway is taken to be on the link. */
int route_add_default(uint32_t ifindex, const uint8_t *gateway);

static inline uint8_t family_of(const uint8_t *gid)
{
	return gid_is_ipv4(gid) ? AF_INET : AF_INET6;
}
