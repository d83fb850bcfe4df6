/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/host.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <unistd.h>

#include "daemon/device.h"
#include "daemon/gids.h"
#include "host/route.h"

/* An IPv4 address, and the interface that it is used on. */
struct main_address {
	uint8_t gid[GID_SIZE];
	uint32_t ifindex;
};

static bool find_on_default_route(struct main_address *found)
{
	uint8_t far_away[GID_SIZE];
	struct next_hop hop;

	/* Only looked up. The address is public, so no host has a route of its own for it. */
	gid_from_ipv4(far_away, (uint8_t[]){ 1, 0, 0, 0 });
	if (route_find_next_hop(NULL, far_away, 0, 0, &hop) || !gid_is_ipv4(hop.source))
		return false;
	memcpy(found->gid, hop.source, GID_SIZE);
	found->ifindex = hop.ifindex;
	return true;
}

static bool find_on_first_interface(struct main_address *found)
{
	struct ifaddrs *all, *each;

	if (getifaddrs(&all))
		return false;
	for (each = all; each; each = each->ifa_next)
		if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
		    (each->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING)
			break;

	bool any = each;

	if (any) {
		gid_from_ipv4(found->gid, &((struct sockaddr_in *)each->ifa_addr)->sin_addr);
		found->ifindex = if_nametoindex(each->ifa_name);
	}
	freeifaddrs(all);
	return any;
}

static struct main_address find_main_address(void)
{
	struct main_address found = { .ifindex = LOOPBACK_IFINDEX };

	if (!find_on_default_route(&found) && !find_on_first_interface(&found))
		gid_from_ipv4(found.gid, &(__be32){ htonl(INADDR_LOOPBACK) });
	return found;
}

/* It keeps its first interface while that exists, and its GUID for good. */
static int refresh_automatic(void)
{
	struct main_address main = find_main_address();
	struct interface interface, loopback;
	int error = device.ifindex ? interface_query(device.ifindex, &interface) : ENODEV;

	if (error == ENODEV)
		error = interface_query(main.ifindex, &interface);
	if (!error)
		error = interface_query(LOOPBACK_IFINDEX, &loopback);
	if (error)
		return error == ENODEV ? EAGAIN : error;
	interface.ethernet &= !device.ifindex;
	/* Without a network its programs still reach each other. */
	interface.running |= loopback.running;
	device_describe(&interface);
	error = gids_refresh(&interface, main.gid);
	device.mtu = active_mtu(gids_least_mtu());
	return error;
}

int host_refresh(void)
{
	struct interface interface;

	if (device.automatic)
		return refresh_automatic();

	int error = interface_query(device.ifindex, &interface);

	if (error)
		return error;
	device_describe(&interface);
	return gids_refresh(&interface, NULL);
}

/* GID 0 exists whether or not the interface has that address. */
static bool is_hosts_address(const struct xroce_gid *gid)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_scope_id = gid->ifindex };

	if (gid != device.gids)
		return true;
	memcpy(&address.sin6_addr, gid->raw, GID_SIZE);

	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool bound = fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address));

	if (fd >= 0)
		close(fd);
	return bound;
}

int host_find_way(const struct xroce_gid *source, struct xroce_route *route)
{
	bool scoped = gid_is_link_local(route->sgid) || gid_is_link_local(route->dgid);
	struct interface interface;
	struct next_hop hop;

	if (route->local)
		return 0;
	if (gid_is_multicast(route->dgid)) {
		route->local = device.local_only || source->ifindex == LOOPBACK_IFINDEX ||
			       !is_hosts_address(source);
		return 0;
	}
	if (device.local_only)
		return EADDRINUSE;
	if (!is_hosts_address(source))
		return EADDRNOTAVAIL;
	if (route_find_next_hop(source->raw, route->dgid, scoped ? source->ifindex : 0, 0, &hop) ||
	    hop.ifindex == LOOPBACK_IFINDEX || interface_query(hop.ifindex, &interface))
		return ENETUNREACH;
	/* The kernel would do that by itself, but programs want to hear of a peer that is not
	 * there. */
	return interface.ethernet ? route_await_neighbour(&hop, route->dmac) : 0;
}
