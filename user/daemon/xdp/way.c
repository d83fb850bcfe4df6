/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/way.h"

#include <errno.h>
#include <linux/rtnetlink.h>

#include "daemon/device.h"
#include "daemon/options.h"
#include "daemon/xdp/way_watch.h"

/* Reverses the derivation of GID 0, so that a peer needs no such address. */
static bool mac_from_gid(uint8_t *mac, const uint8_t *gid)
{
	const uint8_t derived[6] = { gid[8] ^ 2, gid[9], gid[10], gid[13], gid[14], gid[15] };

	if (!gid_is_link_local(gid) || gid[11] != 0xff || gid[12] != 0xfe)
		return false;
	memcpy(mac, derived, sizeof(derived));
	return true;
}

/* Another interface of this host ignores an ARP request from the host's own address. */
static bool mac_of_sibling(struct xroce_route *route, struct way *way)
{
	struct interface sibling;
	struct next_hop owner;

	if (route_find_next_hop(NULL, route->dgid, 0, RTM_F_FIB_MATCH, &owner) || !owner.local ||
	    interface_query(owner.ifindex, &sibling) || !sibling.ethernet)
		return false;
	memcpy(route->dmac, sibling.mac, sizeof(route->dmac));
	way->hop.ifindex = sibling.ifindex;
	return true;
}

/* Only there can a frame meet generic XDP with no wire in between, which makes routing it pay. */
static bool on_virtual_link;

void way_follow_interface(const struct interface *interface)
{
	on_virtual_link = interface_suits_generic_xdp(interface);
}

bool way_is_virtual(void)
{
	return on_virtual_link;
}

static int find_mac(const struct xroce_gid *source, struct xroce_route *route, struct way *way)
{
	const uint8_t *dgid = route->dgid;
	struct next_hop hop, matched;

	if (route->local || gid_is_multicast(dgid) || mac_from_gid(route->dmac, dgid))
		return 0;
	if (route_find_next_hop(source->raw, dgid, source->ifindex, 0, &hop))
		return ENETUNREACH;
	if (gid_is_ipv4(dgid) && !hop.through_gateway) {
		/* Given an interface but no route, IPv4 takes any address to be on the link. */
		if (route_find_next_hop(source->raw, dgid, source->ifindex, RTM_F_FIB_MATCH,
					&matched))
			return ENETUNREACH;
		if (mac_of_sibling(route, way))
			return 0;
	}
	route->routed = on_virtual_link && hop.ifindex == device.ifindex && !route->tagged &&
			!route->roce_v1;
	way->hop.ifindex = hop.ifindex = source->ifindex;
	memcpy(way->hop.gid, hop.gid, GID_SIZE);
	return route_find_neighbour(&hop, route->dmac);
}

int xdp_find_way(const struct xroce_gid *source, struct xroce_route *route)
{
	struct way way = { 0 };

	route->tagged = source->vlan || daemon_options.priority_tag;

	int error = find_mac(source, route, &way);

	memcpy(way.dgid, route->dgid, GID_SIZE);
	memcpy(way.hop.mac, route->dmac, sizeof(way.hop.mac));
	/* After a failure too, since whoever keeps an old path wants to hear of a new one. */
	if (error != EAGAIN)
		way_watch_add(&way);
	return error;
}
