/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/socket/main_interface.h"

#include "host/address.h"
#include "host/route.h"

/* The best first. */
enum merit {
	WIRED_DEFAULT_ROUTE,
	TUNNELS_DEFAULT_ROUTE,
	/* An adapter that is unplugged stays itself, and reports that. */
	PRESENT_AND_DOWN,
	WIRED,
	BRIDGE,
	TUNNEL,
	LINK_LOCAL_ONLY,
	NO_MERIT,
};

/* Among default routes of equal merit. */
enum precedence {
	IN_EFFECT,
	IN_MAIN_TABLE,
	IN_OTHER_TABLE,
};

struct search {
	uint32_t present;
	uint64_t rank; /* the best so far, which is the lowest */
	struct interface interface;
	const uint8_t *far; /* an address behind its default route, if that was its merit */
};

/* Only looked up. They are public, so no host has a route of its own for them. */
static const uint8_t far_ipv4[GID_SIZE] = { [10] = 0xff, 0xff, 1 }, far_ipv6[GID_SIZE] = { 0x20 };

static uint64_t rank_of(enum merit merit, enum precedence precedence, bool ipv6, uint32_t order)
{
	return (uint64_t)(merit << 3 | precedence << 1 | ipv6) << 32 | order;
}

static bool is_tunnel(const struct interface *interface)
{
	return !interface->ethernet || !strcmp(interface->kind, "tun");
}

static bool offer(struct search *search, const struct interface *interface, uint64_t rank)
{
	if (rank >= search->rank)
		return false;
	search->rank = rank;
	search->interface = *interface;
	return true;
}

static void weigh_route(struct search *search, const struct default_route *route,
			enum precedence precedence)
{
	struct interface interface;

	if (route->ifindex == LOOPBACK_IFINDEX || interface_query(route->ifindex, &interface) ||
	    !interface.running)
		return;
	/* A VPN draws the host's traffic to itself with rules, or with routes for each half. */
	if (is_tunnel(&interface) && precedence != IN_MAIN_TABLE)
		return;

	enum merit merit = is_tunnel(&interface) ? TUNNELS_DEFAULT_ROUTE : WIRED_DEFAULT_ROUTE;

	if (offer(search, &interface, rank_of(merit, precedence, route->ipv6, route->metric)))
		search->far = route->ipv6 ? far_ipv6 : far_ipv4;
}

static void weigh_route_in_effect(struct search *search, const uint8_t *far)
{
	struct next_hop hop;

	if (!route_find_next_hop(NULL, far, 0, 0, &hop))
		weigh_route(search,
			    &(struct default_route){ hop.ifindex, .ipv6 = !gid_is_ipv4(far) },
			    IN_EFFECT);
}

static void weigh_listed_route(void *search, const struct default_route *route)
{
	weigh_route(search, route, route->in_main_table ? IN_MAIN_TABLE : IN_OTHER_TABLE);
}

static enum merit merit_of(const struct interface *interface, const uint8_t *address,
			   uint32_t present)
{
	if (gid_is_link_local(address))
		return interface->running && !interface->master_ifindex ? LINK_LOCAL_ONLY
									: NO_MERIT;
	if (!interface->running && interface->ifindex != present)
		return NO_MERIT;
	/* Even the present one, since Docker's is down whenever it has no container. */
	if (!strcmp(interface->kind, "bridge"))
		return BRIDGE;
	if (!interface->running)
		return PRESENT_AND_DOWN;
	return is_tunnel(interface) ? TUNNEL : WIRED;
}

static void weigh_address(void *context, uint32_t ifindex, const uint8_t *address)
{
	struct search *search = context;
	struct interface interface;

	if (ifindex != LOOPBACK_IFINDEX && !interface_query(ifindex, &interface))
		offer(search, &interface,
		      rank_of(merit_of(&interface, address, search->present), 0, false, ifindex));
}

int main_interface_find(uint32_t present, struct main_interface *found)
{
	struct search search = { present, .rank = rank_of(NO_MERIT, 0, false, 0) };
	int error = interface_query(LOOPBACK_IFINDEX, &search.interface);
	struct next_hop hop;

	weigh_route_in_effect(&search, far_ipv4);
	weigh_route_in_effect(&search, far_ipv6);
	/* Only then, since a router's list is long. */
	if (!error && search.rank >= rank_of(WIRED_DEFAULT_ROUTE, IN_MAIN_TABLE, false, 0))
		error = default_routes_visit(weigh_listed_route, &search)
				?: addresses_visit(weigh_address, &search);
	*found = (struct main_interface){ .interface = search.interface };
	if (search.far && !route_find_next_hop(NULL, search.far, search.interface.ifindex, 0, &hop))
		memcpy(found->source, hop.source, GID_SIZE);
	return error;
}
