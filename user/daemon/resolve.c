/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/resolve.h"

#include <errno.h>
#include <linux/neighbour.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/gid.h"
#include "daemon/daemon.h"
#include "daemon/netlink.h"
#include "daemon/options.h"

enum {
	NEIGHBOUR_KNOWN =
		NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE,
	/* For so long a failure is the answer, and after that the neighbour is asked again. */
	FAILURE_HOLDS_MS = 500,
};

struct neighbour {
	uint16_t state;
	uint64_t age_ms;
	uint8_t mac[6];
};

static uint8_t family_of(const uint8_t *gid)
{
	return gid_is_ipv4(gid) ? AF_INET : AF_INET6;
}

static bool is_link_local(const uint8_t *gid)
{
	return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

static void put_address(struct nlmsghdr *header, uint16_t type, const uint8_t *gid)
{
	size_t offset = gid_is_ipv4(gid) ? GID_IPV4_OFFSET : 0;

	mnl_attr_put(header, type, GID_SIZE - offset, gid + offset);
}

/* The address is the attribute's payload from skip on. */
static void get_address(uint8_t *gid, const struct nlattr *attribute, size_t skip)
{
	const char *address = (const char *)mnl_attr_get_payload(attribute) + skip;

	if (mnl_attr_get_payload_len(attribute) - skip == GID_SIZE)
		memcpy(gid, address, GID_SIZE);
	else
		gid_from_ipv4(gid, address);
}

static int take_route(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *table[RTA_MAX + 1];
	struct next_hop *hop = context;

	netlink_attributes(message, sizeof(struct rtmsg), table, RTA_MAX);
	hop->ifindex = table[RTA_OIF] ? mnl_attr_get_u32(table[RTA_OIF]) : 0;
	hop->through_gateway = table[RTA_GATEWAY] || table[RTA_VIA];
	if (table[RTA_GATEWAY])
		get_address(hop->gid, table[RTA_GATEWAY], 0);
	if (table[RTA_VIA])
		get_address(hop->gid, table[RTA_VIA], sizeof(struct rtvia));
	if (table[RTA_PREFSRC])
		get_address(hop->source, table[RTA_PREFSRC], 0);
	return MNL_CB_OK;
}

int find_next_hop(const uint8_t *sgid, const uint8_t *dgid, uint32_t ifindex, uint32_t flags,
		  struct next_hop *hop)
{
	const uint8_t bits = gid_is_ipv4(dgid) ? 32 : 128;
	const struct rtmsg fixed = { .rtm_family = family_of(dgid),
				     .rtm_dst_len = bits,
				     .rtm_src_len = sgid ? bits : 0,
				     .rtm_flags = flags };
	union netlink_request request;
	struct nlmsghdr *header = netlink_start(&request, RTM_GETROUTE, 0, &fixed, sizeof(fixed));

	put_address(header, RTA_DST, dgid);
	if (sgid)
		put_address(header, RTA_SRC, sgid);
	if (ifindex)
		mnl_attr_put_u32(header, RTA_OIF, ifindex);
	memset(hop, 0, sizeof(*hop));
	memcpy(hop->gid, dgid, GID_SIZE);
	return netlink_call(header, take_route, hop) ? ENETUNREACH : 0;
}

static int take_neighbour(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *table[NDA_MAX + 1];
	struct neighbour *neighbour = context;

	netlink_attributes(message, sizeof(*fixed), table, NDA_MAX);
	neighbour->state = fixed->ndm_state;
	if (table[NDA_LLADDR])
		memcpy(neighbour->mac, mnl_attr_get_payload(table[NDA_LLADDR]),
		       sizeof(neighbour->mac));
	if (table[NDA_CACHEINFO]) {
		const struct nda_cacheinfo *ticks = mnl_attr_get_payload(table[NDA_CACHEINFO]);

		neighbour->age_ms = ticks->ndm_updated * UINT64_C(1000) / sysconf(_SC_CLK_TCK);
	}
	return MNL_CB_OK;
}

/* Without a place for the answer, it has the kernel send ARP or a neighbour solicitation. */
static int neighbour_call(const struct next_hop *hop, struct neighbour *answer)
{
	const struct ndmsg fixed = { .ndm_family = family_of(hop->gid),
				     .ndm_ifindex = (int)hop->ifindex,
				     .ndm_flags = answer ? 0 : NTF_USE };
	union netlink_request request;
	struct nlmsghdr *header = netlink_start(&request, answer ? RTM_GETNEIGH : RTM_NEWNEIGH,
						answer ? 0 : NLM_F_CREATE, &fixed, sizeof(fixed));

	put_address(header, NDA_DST, hop->gid);
	return netlink_call(header, answer ? take_neighbour : NULL, answer);
}

static int find_neighbour(const struct next_hop *hop, uint8_t *mac)
{
	struct neighbour neighbour = { 0 };

	neighbour_call(hop, &neighbour);
	if (neighbour.state & NEIGHBOUR_KNOWN) {
		/* Our frames bypass the kernel, which would otherwise never check the entry. */
		if (neighbour.state & NUD_STALE)
			neighbour_call(hop, NULL);
		memcpy(mac, neighbour.mac, sizeof(neighbour.mac));
		return 0;
	}
	if (neighbour.state & NUD_FAILED && neighbour.age_ms < FAILURE_HOLDS_MS)
		return EHOSTUNREACH;
	if (!(neighbour.state & NUD_INCOMPLETE) && neighbour_call(hop, NULL))
		return EHOSTUNREACH;
	return EAGAIN;
}

/* The index of a RoCEv2 GID, or -1. raw may be NULL, and ifindex 0, for any. */
static int find_gid(const uint8_t *raw, uint32_t ifindex, uint8_t family)
{
	for (int i = 0; i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &device_info->gids[i];

		if (gid->type == XROCE_GID_ROCE_V2 && family_of(gid->raw) == family &&
		    (!raw || !memcmp(gid->raw, raw, GID_SIZE)) &&
		    (!ifindex || gid->ifindex == ifindex))
			return i;
	}
	return -1;
}

int resolve_source(const uint8_t *dgid, uint32_t scope, uint32_t *sgid_index)
{
	uint8_t family = family_of(dgid);
	int index = find_gid(dgid, scope, family);
	struct next_hop hop;

	if (index < 0 && is_link_local(dgid) && (!scope || scope == device_info->ifindex))
		index = 0;
	if (index < 0) {
		if (find_next_hop(NULL, dgid, scope, 0, &hop))
			return ENETUNREACH;
		index = find_gid(hop.source, hop.ifindex, family);
		if (index < 0)
			index = find_gid(NULL, hop.ifindex, family);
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

/* Reverses the derivation of GID 0, so that a peer needs no such address. */
static bool mac_from_gid(uint8_t *mac, const uint8_t *gid)
{
	const uint8_t derived[6] = { gid[8] ^ 2, gid[9], gid[10], gid[13], gid[14], gid[15] };

	if (!is_link_local(gid) || gid[11] != 0xff || gid[12] != 0xfe)
		return false;
	memcpy(mac, derived, sizeof(derived));
	return true;
}

static int find_mac(const struct xroce_gid *source, const uint8_t *dgid, uint8_t *mac)
{
	struct next_hop hop, matched;

	if (mac_from_gid(mac, dgid))
		return 0;
	if (find_next_hop(source->raw, dgid, source->ifindex, 0, &hop))
		return ENETUNREACH;
	/* Given an interface but no route, IPv4 takes any address to be on the link. */
	if (gid_is_ipv4(dgid) && !hop.through_gateway &&
	    find_next_hop(source->raw, dgid, source->ifindex, RTM_F_FIB_MATCH, &matched))
		return ENETUNREACH;
	hop.ifindex = source->ifindex;
	return find_neighbour(&hop, mac);
}

int resolve_route(uint32_t sgid_index, const uint8_t *dgid, struct xroce_route *route)
{
	static const uint8_t unspecified[GID_SIZE];

	if (sgid_index >= XROCE_MAX_GIDS)
		return EINVAL;

	const struct xroce_gid *source = &device_info->gids[sgid_index];

	if (!source->type || family_of(source->raw) != family_of(dgid) ||
	    !memcmp(dgid, unspecified, GID_SIZE))
		return EINVAL;
	*route = (struct xroce_route){
		.vlan = source->vlan,
		.tagged = source->vlan || daemon_options.priority_tag,
		.roce_v1 = source->type == XROCE_GID_ROCE_V1,
		.local = find_gid(dgid, 0, family_of(dgid)) >= 0,
	};
	memcpy(route->sgid, source->raw, GID_SIZE);
	memcpy(route->dgid, dgid, GID_SIZE);
	memcpy(route->smac, device_info->mac, sizeof(route->smac));
	if (route->local)
		memcpy(route->dmac, device_info->mac, sizeof(route->dmac));
	else if (gid_is_multicast(dgid))
		multicast_mac(route->dmac, dgid);
	else
		return find_mac(source, dgid, route->dmac);
	return 0;
}
