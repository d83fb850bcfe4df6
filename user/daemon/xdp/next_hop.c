/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/next_hop.h"

#include <errno.h>
#include <linux/rtnetlink.h>

#include "daemon/device.h"
#include "daemon/options.h"
#include "daemon/xdp/next_hop_monitor.h"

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
static bool mac_of_sibling(struct xroce_route *route, struct used_hop *used)
{
	struct interface sibling;
	struct next_hop owner;

	if (route_find_next_hop(NULL, route->dgid, 0, RTM_F_FIB_MATCH, &owner) || !owner.local ||
	    interface_query(owner.ifindex, &sibling) || !sibling.ethernet)
		return false;
	memcpy(route->dmac, sibling.mac, sizeof(route->dmac));
	used->hop.ifindex = sibling.ifindex;
	return true;
}

/* Only there can a frame meet generic XDP with no wire in between, which makes routing it pay. */
static bool on_virtual_link;

void next_hop_follow_interface(const struct interface *interface)
{
	on_virtual_link = interface_suits_generic_xdp(interface);
}

bool next_hop_is_over_virtual_link(void)
{
	return on_virtual_link;
}

static int find_mac(const struct xroce_gid *source, struct xroce_route *route,
		    struct used_hop *used)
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
		if (mac_of_sibling(route, used))
			return 0;
	}
	route->routed = on_virtual_link && hop.ifindex == device.ifindex && !route->tagged &&
			!route->roce_v1;
	used->hop.ifindex = hop.ifindex = source->ifindex;
	memcpy(used->hop.gid, hop.gid, GID_SIZE);
	return route_find_neighbour(&hop, route->dmac);
}

int xdp_find_route(const struct xroce_gid *source, struct xroce_route *route)
{
	struct used_hop used = { 0 };

	route->tagged = source->vlan || daemon_options.priority_tag;

	int error = find_mac(source, route, &used);

	memcpy(used.dgid, route->dgid, GID_SIZE);
	memcpy(used.hop.mac, route->dmac, sizeof(used.hop.mac));
	/* After a failure too, since whoever keeps an old path wants to hear of a new one. */
	if (error != EAGAIN)
		next_hop_monitor_add(&used);
	return error;
}
