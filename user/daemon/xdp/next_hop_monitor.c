/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/next_hop_monitor.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/core/loop.h"
#include "daemon/device.h"

/* A host whose routes never rest must not keep every client asking. */
#define SHORTEST_EDITION (50 * MILLISECOND)

enum {
	MOST_HOPS = 4096
};

static struct {
	struct mnl_socket *socket;
	struct loop_source events, next_edition;
	uint64_t last_edition_at;
	/* Those given out in this edition. With too many to list, any change counts. */
	bool overflowed;
	unsigned int count;
	struct used_hop hops[MOST_HOPS];
} self;

void next_hop_monitor_add(const struct used_hop *used)
{
	for (const struct used_hop *known = self.hops; known < self.hops + self.count; known++)
		if (!memcmp(known->dgid, used->dgid, GID_SIZE) &&
		    known->hop.ifindex == used->hop.ifindex &&
		    !memcmp(known->hop.gid, used->hop.gid, GID_SIZE) &&
		    !memcmp(known->hop.mac, used->hop.mac, sizeof(used->hop.mac)))
			return;
	if (self.count == MOST_HOPS)
		self.overflowed = true;
	else
		self.hops[self.count++] = *used;
}

/* The clients' questions fill the list again, without the next hops that nobody uses any more. */
static void start_edition(__attribute__((unused)) struct loop_source *source)
{
	self.last_edition_at = clock_now();
	self.count = 0;
	self.overflowed = false;
	device.route_edition++;
	device_announce();
}

void next_hop_monitor_invalidate_all(void)
{
	if (self.count && self.socket)
		loop_on_deadline(&self.next_edition,
				 MAX(clock_now(), self.last_edition_at + SHORTEST_EDITION),
				 start_edition);
}

/* mac is NULL for one that has gone, of whose changes the kernel would no longer tell. */
static bool hop_has_changed(uint32_t ifindex, const uint8_t *gid, const uint8_t *mac)
{
	for (const struct used_hop *used = self.hops; used < self.hops + self.count; used++)
		if (used->hop.ifindex == ifindex && !memcmp(used->hop.gid, gid, GID_SIZE) &&
		    (!mac || memcmp(used->hop.mac, mac, sizeof(used->hop.mac)) != 0))
			return true;
	return false;
}

static bool neighbour_matters(const struct nlmsghdr *message)
{
	bool gone = message->nlmsg_type == RTM_DELNEIGH;
	struct neighbour neighbour;

	return route_parse_neighbour(message, &neighbour) && (gone || neighbour.known) &&
	       (self.overflowed ||
		hop_has_changed(neighbour.ifindex, neighbour.gid, gone ? NULL : neighbour.mac));
}

static bool interface_matters(const struct nlmsghdr *message)
{
	static const uint8_t itself[GID_SIZE];
	struct interface interface;

	interface_parse(message, &interface);
	return interface.ethernet && hop_has_changed(interface.ifindex, itself, interface.mac);
}

static bool route_matters(const struct nlmsghdr *message)
{
	struct prefix prefix;

	if (!route_parse_prefix(message, &prefix))
		return false;
	for (const struct used_hop *used = self.hops; used < self.hops + self.count; used++)
		if (prefix_holds(&prefix, used->dgid))
			return true;
	return self.overflowed;
}

static bool matters(const struct nlmsghdr *message)
{
	switch (message->nlmsg_type) {
	case RTM_NEWNEIGH:
	case RTM_DELNEIGH:
		return neighbour_matters(message);
	case RTM_NEWLINK:
	case RTM_DELLINK:
		return interface_matters(message);
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
		return route_matters(message);
	case RTM_GETNEIGH: /* the kernel asks an ARP daemon */
		return false;
	default: /* a rule, or a next hop that routes share */
		return true;
	}
}

static int note_event(const struct nlmsghdr *message, __attribute__((unused)) void *context)
{
	if (self.count && matters(message))
		next_hop_monitor_invalidate_all();
	return MNL_CB_OK;
}

static void read_events(__attribute__((unused)) struct loop_source *source)
{
	char buffer[NETLINK_BUFFER_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));
	ssize_t size = mnl_socket_recvfrom(self.socket, buffer, sizeof(buffer));

	if (size > 0)
		mnl_cb_run(buffer, size, 0, 0, note_event, NULL);
	else if (errno != EAGAIN) /* events were lost */
		next_hop_monitor_invalidate_all();
}

int next_hop_monitor_start(void)
{
	const unsigned int groups = RTMGRP_LINK | RTMGRP_NEIGH | RTMGRP_IPV4_ROUTE |
				    RTMGRP_IPV6_ROUTE | RTMGRP_IPV4_RULE |
				    1U << (RTNLGRP_IPV6_RULE - 1) | 1U << (RTNLGRP_NEXTHOP - 1);

	/* So that a dead daemon's clients ask again too. */
	device.route_edition = arc4random();
	self.socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (!self.socket || mnl_socket_bind(self.socket, groups, MNL_SOCKET_AUTOPID))
		return errno;
	loop_on_readable(&self.events, mnl_socket_get_fd(self.socket), read_events);
	return 0;
}

void next_hop_monitor_stop(void)
{
	loop_remove(&self.events);
	loop_remove(&self.next_edition);
	if (self.socket)
		mnl_socket_close(self.socket);
	self.socket = NULL;
}
