/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/doctor/peer.h"

#include <netinet/in.h>

#include "base/gid.h"
#include "cli/device.h"
#include "cli/doctor/finding.h"
#include "cli/doctor/roce.h"
#include "cli/probe.h"
#include "cmdline/text.h"
#include "host/route.h"

enum {
	SMALL_PACKET = 64
};

/* Nothing listens there, by traceroute's custom. */
#define PROBE_UDP_PORT "33434"

struct remote {
	struct addrinfo *address;
	uint8_t gid[GID_SIZE];
	const char *shown;
	int gid_index; /* of ours that reaches it, or -1 */
};

static void name_gid_index(const struct doctor_target *target, struct remote *peer,
			   const uint8_t *source, const char *through)
{
	for (unsigned int i = 0; target->device && i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &target->device->info.gids[i];

		if (gid->type != XROCE_GID_ROCE_V2 || memcmp(gid->raw, source, GID_SIZE) != 0)
			continue;
		if (i < xroce_gid_table_length(&target->device->info))
			finding(FINE, "GID",
				"GID index %1$u is the one for %2$s. That is `-x %1$u` for perftest, and "
				"`-g %1$u` for the ping-pongs.",
				i, peer->shown);
		else
			finding(NOTE, "GID",
				"The device has the GIDs of %1$s. Programs that use rdma_cm reach %2$s "
				"all the same. For the others, run `xroce up %3$s` first.",
				target->shown, peer->shown, through);
		peer->gid_index = (int)i;
		return;
	}
}

/* True if the peer is another host that the interface leads to. */
static bool check_route(const struct doctor_target *target, struct remote *peer)
{
	struct sockaddr_in6 *ipv6 = (void *)peer->address->ai_addr;
	struct interface out;
	struct next_hop hop;
	uint32_t scope = 0;

	if (!gid_is_ipv4(peer->gid) && IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr))
		scope = ipv6->sin6_scope_id = ipv6->sin6_scope_id ?: target->interface.ifindex;
	if (route_find_next_hop(NULL, peer->gid, scope, 0, &hop) ||
	    interface_query(hop.ifindex, &out)) {
		finding(FAIL, "route",
			"There is no route to %s. Give %s an address in the peer's subnet, or add a "
			"route with `ip route add`.",
			peer->shown, target->shown);
		return false;
	}
	if (out.ifindex == LOOPBACK_IFINDEX) {
		finding(NOTE, "route",
			"%s is this host, so there is no path to check. Both ends can be on one host "
			"if they use an address of %s.",
			peer->shown, target->shown);
		return false;
	}
	const char *through = printable(out.name);

	if (out.ifindex != target->interface.ifindex &&
	    !(target->device && target->device->info.automatic) &&
	    !(out.vlan && out.lower_ifindex == target->interface.ifindex)) {
		finding(FAIL, "route",
			"The route to %1$s goes through %2$s, not %3$s. Run xroce on %2$s, or use an "
			"address that the peer has on %3$s's network.",
			peer->shown, through, target->shown);
		return false;
	}
	finding(FINE, "route", "%s is on %s%s.", peer->shown, through,
		hop.through_gateway ? text_format(", behind %s", gid_text(hop.gid)) : "");
	name_gid_index(target, peer, hop.source, through);
	return true;
}

static bool check_answer(const struct remote *peer, bool answers_roce)
{
	enum probe_result result = probe(peer->address, SMALL_PACKET);

	if (result == PROBE_ARRIVED)
		finding(FINE, "peer", "%s answers.", peer->shown);
	else if (answers_roce)
		finding(NOTE, "peer",
			"%s does not answer on UDP port " PROBE_UDP_PORT
			", which RoCE does not need.",
			peer->shown);
	else if (result == PROBE_SILENCE)
		finding(FAIL, "peer",
			"%s does not answer. Check that it is up. If a firewall drops this probe to "
			"UDP port " PROBE_UDP_PORT ", RoCE may still work: it needs UDP port 4791.",
			peer->shown);
	else
		finding(FAIL, "peer",
			"%s is unreachable. Check the address, the cable and VLAN, and that the "
			"peer's interface is up.",
			peer->shown);
	return result == PROBE_ARRIVED;
}

static void check_path_mtu(const struct doctor_target *target, const struct remote *peer)
{
	unsigned int own = active_mtu(target->interface.mtu), carried = own;

	while (carried >= XROCE_MIN_MTU &&
	       probe(peer->address, carried + XROCE_MTU_OVERHEAD) != PROBE_ARRIVED)
		carried /= 2;
	if (carried == own)
		finding(FINE, "path MTU",
			"Packets of MTU %u arrive. A larger MTU on the peer does not show here: see "
			"active_mtu in its `ibv_devinfo`.",
			own);
	else if (carried < XROCE_MIN_MTU)
		finding(FAIL, "path MTU",
			"The path carries no RDMA MTU, not even %u. Raise the peer's interface and every "
			"hop to MTU %u.",
			XROCE_MIN_MTU, target->interface.mtu);
	else
		finding(FAIL, "path MTU",
			"%s has RDMA MTU %u, but the path carries %u at most. Raise the peer's "
			"interface and every hop to MTU %u, or lower this one: "
			"`sudo ip link set dev %s mtu %u`.",
			target->shown, own, carried, target->interface.mtu, target->shown,
			carried == 1024 ? 1500 : carried + XROCE_MTU_OVERHEAD);
}

bool check_peer(const struct doctor_target *target, const char *name)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	struct remote peer = { .gid_index = -1 };
	bool answers_roce = false;

	/* A GID as ibv_devinfo prints it. */
	if (!strncasecmp(name, "::ffff:", strlen("::ffff:")) && strchr(name, '.'))
		name += strlen("::ffff:");
	int error = getaddrinfo(name, PROBE_UDP_PORT, &hints, &peer.address);

	if (error) {
		finding(FAIL, "peer", "Cannot resolve \"%s\": %s. Give its IP address.",
			printable(name), gai_strerror(error));
		return false;
	}
	address_to_gid(peer.gid, peer.address->ai_addr);
	peer.shown = gid_text(peer.gid);
	if (check_route(target, &peer)) {
		answers_roce = peer.gid_index >= 0 && check_roce(target, peer.gid_index, peer.gid);
		if (!target->device)
			finding(NOTE, "RoCE", "None was sent. To send some, run `%s %s` first.",
				way_to_start(target), target->shown);
		if (check_answer(&peer, answers_roce))
			check_path_mtu(target, &peer);
	}
	freeaddrinfo(peer.address);
	return answers_roce;
}
