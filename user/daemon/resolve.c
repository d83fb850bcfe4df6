/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/resolve.h"

#include <errno.h>

#include "base/gid.h"
#include "daemon/backend.h"
#include "daemon/core/refusal.h"
#include "daemon/device.h"
#include "daemon/gids.h"
#include "daemon/socket/network.h"
#include "host/route.h"

/* The index of a RoCEv2 GID, or -1. raw may be NULL, and ifindex 0, for any. */
static int find_gid(const struct xroce_device_info *info, const uint8_t *raw, uint32_t ifindex,
		    uint8_t family)
{
	for (int i = 0; i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &info->gids[i];

		if (gid->type == XROCE_GID_ROCE_V2 && family_of(gid->raw) == family &&
		    (!raw || !memcmp(gid->raw, raw, GID_SIZE)) &&
		    (!ifindex || gid->ifindex == ifindex))
			return i;
	}
	return -1;
}

/* Its index, or -1. On XDP, GID 0 needs neither an address nor a route. */
static int find_link_local_gid(const struct xroce_device_info *info, uint32_t ifindex)
{
	for (int i = 0; i < XROCE_MAX_GIDS; i++)
		if (info->gids[i].type == XROCE_GID_ROCE_V2 && info->gids[i].ifindex == ifindex &&
		    gid_is_link_local(info->gids[i].raw))
			return i;
	return -1;
}

int resolve_source(const struct xroce_device_info *info, const uint8_t *dgid, uint32_t scope,
		   uint32_t *sgid_index)
{
	uint8_t family = family_of(dgid);
	int index = find_gid(info, dgid, scope, family);
	struct next_hop hop;

	if (index < 0 && info->network.hosts)
		return network_find_source(info, dgid, sgid_index);
	if (index < 0 && gid_is_link_local(dgid))
		index = find_link_local_gid(info, scope ?: info->ifindex);
	if (index < 0) {
		if (route_find_next_hop(NULL, dgid, scope, 0, &hop))
			return ENETUNREACH;
		index = find_gid(info, hop.source, hop.ifindex, family);
		/* A host may keep its one address on loopback. */
		if (index < 0 && info->automatic)
			index = find_gid(info, hop.source, 0, family);
		if (index < 0)
			index = find_gid(info, NULL, hop.ifindex, family);
	}
	if (index < 0)
		return ENODEV;
	*sgid_index = index;
	return 0;
}

static void multicast_mac(uint8_t *mac, const uint8_t *gid)
{
	const uint8_t v4[6] = { 0x01, 0x00, 0x5e, gid[13] & 0x7f, gid[14], gid[15] };
	const uint8_t v6[6] = { 0x33, 0x33, gid[12], gid[13], gid[14], gid[15] };

	memcpy(mac, gid_is_ipv4(gid) ? v4 : v6, sizeof(v4));
}

int resolve_route(const struct xroce_device_info *info, uint32_t sgid_index, const uint8_t *dgid,
		  struct xroce_route *route)
{
	if (sgid_index >= XROCE_MAX_GIDS)
		return EINVAL;

	const struct xroce_gid *source = &info->gids[sgid_index];

	if (!source->type || family_of(source->raw) != family_of(dgid) || gid_is_unspecified(dgid))
		return EINVAL;
	*route = (struct xroce_route){
		.vlan = source->vlan,
		.ifindex = source->ifindex,
		.edition = device.route_edition,
		.roce_v1 = source->type == XROCE_GID_ROCE_V1,
		.local = find_gid(info, dgid, 0, family_of(dgid)) >= 0,
	};
	route->mtu = route->local ? XROCE_MAX_MTU : gid_active_mtu(info, sgid_index);
	memcpy(route->sgid, source->raw, GID_SIZE);
	memcpy(route->dgid, dgid, GID_SIZE);
	memcpy(route->smac, info->mac, sizeof(route->smac));
	if (route->local)
		memcpy(route->dmac, info->mac, sizeof(route->dmac));
	else if (gid_is_multicast(dgid))
		multicast_mac(route->dmac, dgid);
	return backend->find_route(source, route);
}

void resolve_explain(const struct xroce_device_info *info, uint32_t index, int error,
		     struct xroce_reply *reply)
{
	if (error == EINVAL)
		refuse(reply, error,
		       "GID %u of %s does not exist, or the peer's is empty or of another IP version; "
		       "`xroce status` lists the GIDs",
		       index, info->name);
	else if (error && info->network.hosts)
		refuse(reply, error,
		       error == ENETUNREACH
			       ? "no host of this private network has the peer's address"
			       : "a fault rule has taken down this device or the peer's");
	else if (error == ENETUNREACH)
		refuse(reply, error, "GID %u of %s has no route to the peer; see `ip route`", index,
		       info->name);
	else if (error == EADDRINUSE)
		refuse(reply, ENETUNREACH,
		       "%s reaches only this host, since UDP port %d was taken; see `xroce doctor %s`",
		       info->name, ROCE_UDP_PORT, info->name);
	else if (error == EADDRNOTAVAIL)
		refuse(reply, error,
		       "GID %u of %s is no address of this host, so it reaches no other; use GID 1",
		       index, info->name);
	else if (error == EAGAIN)
		refuse(reply, error, "the peer's MAC address is being asked for");
	else if (error)
		refuse(reply, error,
		       "neither the peer nor its gateway answers on %s; try `xroce doctor`",
		       info->ifname);
}
