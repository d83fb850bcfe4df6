/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The route to a peer, and whether the largest packets get there. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/rtnetlink.h>

#include "base/gid.h"
#include "cli/doctor.h"
#include "cli/probe.h"
#include "cli/query.h"
#include "cli/report.h"
#include "cli/text.h"

enum {
	SMALL_PACKET = 64
};

/* Nothing listens there, by traceroute's custom. */
#define PROBE_PORT "33434"

struct peer {
	struct addrinfo *address;
	uint8_t gid[GID_SIZE];
	const char *shown;
};

static bool is_vlan_on(unsigned int ifindex, const struct patient *patient)
{
	struct query query;

	if (query_link(&query, ifindex))
		return false;
	const uint32_t *lower = query_attribute(&query, IFLA_LINK);
	/* The kind comes first. */
	const struct nlattr *kind = query_attribute(&query, IFLA_LINKINFO);

	return lower && *lower == patient->ifindex && kind &&
	       !strcmp(mnl_attr_get_str(kind), "vlan");
}

static const char *route_address(const struct query *query, uint16_t type, int family)
{
	const void *address = query_attribute(query, type);
	char text[INET6_ADDRSTRLEN];

	return address ? text_format("%s", inet_ntop(family, address, text, sizeof(text))) : NULL;
}

static void name_gid_index(const struct patient *patient, const struct peer *peer,
			   const char *source)
{
	for (unsigned int i = 0; patient->device && source && i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &patient->device->info.gids[i];

		if (gid->type == XROCE_GID_ROCE_V2 && !strcmp(gid_text(gid->raw), source)) {
			finding(FINE, "GID",
				"GID index %1$u reaches %2$s. That is `-x %1$u` for perftest, and "
				"`-g %1$u` for the ping-pongs.",
				i, peer->shown);
			return;
		}
	}
}

/* True if the peer is another host that the interface leads to. */
static bool check_route(const struct patient *patient, const struct peer *peer)
{
	int family = peer->address->ai_family;
	struct sockaddr_in6 *ipv6 = family == AF_INET6 ? (void *)peer->address->ai_addr : NULL;
	struct query query;
	struct nlmsghdr *request = query_start(&query, RTM_GETROUTE, sizeof(struct rtmsg));
	struct rtmsg *route = mnl_nlmsg_get_payload(request);
	size_t skipped = ipv6 ? 0 : GID_IPV4_OFFSET;
	char name[IF_NAMESIZE];

	route->rtm_family = family;
	mnl_attr_put(request, RTA_DST, GID_SIZE - skipped, peer->gid + skipped);
	if (ipv6 && IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr)) {
		ipv6->sin6_scope_id = ipv6->sin6_scope_id ?: patient->ifindex;
		mnl_attr_put_u32(request, RTA_OIF, ipv6->sin6_scope_id);
	}
	const uint32_t *out =
		query_send(&query, NETLINK_ROUTE) ? NULL : query_attribute(&query, RTA_OIF);

	if (!out) {
		finding(FAIL, "route",
			"There is no route to %s. Give %s an address in the peer's subnet, or add a "
			"route with `ip route add`.",
			peer->shown, patient->shown);
		return false;
	}
	if (route->rtm_type == RTN_LOCAL) {
		finding(NOTE, "route",
			"%s is this host, so there is no path to check. Both ends can be on one host "
			"if they use an address of %s.",
			peer->shown, patient->shown);
		return false;
	}
	const char *through = printable(if_indextoname(*out, name) ?: "?");

	if (*out != patient->ifindex && !is_vlan_on(*out, patient)) {
		finding(FAIL, "route",
			"The route to %1$s goes through %2$s, not %3$s. Run xroce on %2$s, or use an "
			"address that the peer has on %3$s's network.",
			peer->shown, through, patient->shown);
		return false;
	}
	const char *gateway = route_address(&query, RTA_GATEWAY, family);

	finding(FINE, "route", "%s is on %s%s%s.", peer->shown, through, gateway ? ", behind " : "",
		gateway ?: "");
	name_gid_index(patient, peer, route_address(&query, RTA_PREFSRC, family));
	return true;
}

static bool check_answer(const struct peer *peer)
{
	enum probe_result result = probe(peer->address, SMALL_PACKET);

	if (result == PROBE_ARRIVED)
		finding(FINE, "peer", "%s answers.", peer->shown);
	else if (result == PROBE_SILENCE)
		finding(FAIL, "peer",
			"%s does not answer. Check that it is up. If a firewall drops this probe to "
			"UDP port " PROBE_PORT ", RoCE may still work: it needs UDP port 4791.",
			peer->shown);
	else
		finding(FAIL, "peer",
			"%s is unreachable. Check the address, the cable and VLAN, and that the "
			"peer's interface is up.",
			peer->shown);
	return result == PROBE_ARRIVED;
}

static void check_path_mtu(const struct patient *patient, const struct peer *peer)
{
	unsigned int own = active_mtu(patient->mtu), carried = own;

	while (carried >= XROCE_MIN_MTU &&
	       probe(peer->address, carried + XROCE_MTU_OVERHEAD) != PROBE_ARRIVED)
		carried /= 2;
	if (carried == own)
		finding(FINE, "path MTU",
			"Packets of MTU %u arrive. A larger MTU on the peer shows only when you run "
			"doctor there.",
			own);
	else
		finding(FAIL, "path MTU",
			"%s has RDMA MTU %u, but the path carries %u at most. Raise the peer's "
			"interface and every hop to MTU %u, or lower this one: "
			"`sudo ip link set dev %s mtu %u`.",
			patient->shown, own, carried, patient->mtu, patient->shown,
			carried == 1024 ? 1500 : carried + XROCE_MTU_OVERHEAD);
}

void check_peer(const struct patient *patient, const char *name)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	struct peer peer;

	/* A GID as ibv_devinfo prints it. */
	if (!strncasecmp(name, "::ffff:", strlen("::ffff:")) && strchr(name, '.'))
		name += strlen("::ffff:");
	int error = getaddrinfo(name, PROBE_PORT, &hints, &peer.address);

	if (error) {
		finding(FAIL, "peer", "Cannot resolve \"%s\": %s. Give its IP address.",
			printable(name), gai_strerror(error));
		return;
	}
	address_to_gid(peer.gid, peer.address->ai_addr);
	peer.shown = gid_text(peer.gid);
	if (check_route(patient, &peer) && check_answer(&peer) && active_mtu(patient->mtu))
		check_path_mtu(patient, &peer);
	freeaddrinfo(peer.address);
}
