/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/host.h"

#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "daemon/device.h"
#include "daemon/gids.h"
#include "daemon/served.h"
#include "daemon/socket/main_interface.h"
#include "daemon/socket/network.h"
#include "host/route.h"

static int refresh_automatic(void)
{
	struct main_interface main;
	int error = main_interface_find(device.ifindex, &main);

	if (error)
		return error;
	/* It keeps its first MAC address, and so its GUID. */
	main.interface.ethernet &= !device.ifindex;
	device_describe(&main.interface);
	return gids_refresh(&main.interface, main.source);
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

/* GID 0 is made up where the interface has no address to give it. */
static bool is_hosts_address(const struct xroce_gid *gid)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_scope_id = gid->ifindex };

	if (gid != served->gids || !gid_is_link_local(gid->raw))
		return true;
	memcpy(&address.sin6_addr, gid->raw, GID_SIZE);

	int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool bound = fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address));

	if (fd >= 0)
		close(fd);
	return bound;
}

int host_find_route(const struct xroce_gid *source, struct xroce_route *route)
{
	bool scoped = gid_is_link_local(route->sgid) || gid_is_link_local(route->dgid);
	struct interface interface;
	struct next_hop hop;

	if (device.network.hosts)
		return network_find_route(source, route);
	if (route->local)
		return 0;
	if (gid_is_multicast(route->dgid)) {
		route->local = device.local_only || source->ifindex == LOOPBACK_IFINDEX;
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
