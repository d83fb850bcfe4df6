/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/way.h"

#include <errno.h>
#include <linux/rtnetlink.h>

#include "daemon/device.h"
#include "daemon/options.h"
#include "host/route.h"

/* Reverses the derivation of GID 0, so that a peer needs no such address. */
static bool mac_from_gid(uint8_t *mac, const uint8_t *gid)
{
	const uint8_t derived[6] = { gid[8] ^ 2, gid[9], gid[10], gid[13], gid[14], gid[15] };

	if (!gid_is_link_local(gid) || gid[11] != 0xff || gid[12] != 0xfe)
		return false;
	memcpy(mac, derived, sizeof(derived));
	return true;
}

int xdp_find_way(const struct xroce_gid *source, struct xroce_route *route)
{
	const uint8_t *dgid = route->dgid;
	struct next_hop hop, matched;

	route->tagged = source->vlan || daemon_options.priority_tag;
	if (route->local || gid_is_multicast(dgid) || mac_from_gid(route->dmac, dgid))
		return 0;
	if (route_find_next_hop(source->raw, dgid, source->ifindex, 0, &hop))
		return ENETUNREACH;
	/* Given an interface but no route, IPv4 takes any address to be on the link. */
	if (gid_is_ipv4(dgid) && !hop.through_gateway &&
	    route_find_next_hop(source->raw, dgid, source->ifindex, RTM_F_FIB_MATCH, &matched))
		return ENETUNREACH;
	route->routed = hop.ifindex == device.ifindex && !route->tagged && !route->roce_v1;
	hop.ifindex = source->ifindex;
	return route_find_neighbour(&hop, route->dmac);
}
