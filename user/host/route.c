/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/route.h"

#include <errno.h>
#include <linux/neighbour.h>
#include <netinet/in.h>
#include <unistd.h>

#include "host/netlink.h"

enum {
	NEIGHBOUR_KNOWN =
		NUD_PERMANENT | NUD_NOARP | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE,
	/* For so long a failure is the answer, and after that the neighbour is asked again. */
	FAILURE_HOLDS_MS = 500,
	DISCARD_PORT = 9,
};

static struct mnl_socket *kept_socket;

int route_keep_socket(void)
{
	kept_socket = kept_socket ?: mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	return kept_socket ? 0 : errno;
}

static int look_up(struct nlmsghdr *request, mnl_cb_t callback, void *context)
{
	return kept_socket ? netlink_call_through(kept_socket, request, callback, context)
			   : netlink_call(request, callback, context);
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
	hop->local = ((const struct rtmsg *)mnl_nlmsg_get_payload(message))->rtm_type == RTN_LOCAL;
	hop->through_gateway = table[RTA_GATEWAY] || table[RTA_VIA];
	if (table[RTA_GATEWAY])
		get_address(hop->gid, table[RTA_GATEWAY], 0);
	if (table[RTA_VIA])
		get_address(hop->gid, table[RTA_VIA], sizeof(struct rtvia));
	if (table[RTA_PREFSRC])
		get_address(hop->source, table[RTA_PREFSRC], 0);
	return MNL_CB_OK;
}

int route_find_next_hop(const uint8_t *sgid, const uint8_t *dgid, uint32_t ifindex, uint32_t flags,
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
	return look_up(header, take_route, hop) ? ENETUNREACH : 0;
}

static bool is_ip(uint8_t family)
{
	return family == AF_INET || family == AF_INET6;
}

bool route_parse_prefix(const struct nlmsghdr *message, struct prefix *prefix)
{
	const struct rtmsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *table[RTA_MAX + 1];

	if (!is_ip(fixed->rtm_family))
		return false;
	netlink_attributes(message, sizeof(*fixed), table, RTA_MAX);
	*prefix = (struct prefix){ .bits = fixed->rtm_dst_len };
	if (fixed->rtm_family == AF_INET) {
		gid_from_ipv4(prefix->gid, &(uint32_t){ 0 });
		prefix->bits += NBBY * GID_IPV4_OFFSET;
	}
	if (table[RTA_DST])
		get_address(prefix->gid, table[RTA_DST], 0);
	return true;
}

struct visit {
	default_route_visitor *visitor;
	void *context;
};

static int take_default_route(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *table[RTA_MAX + 1];
	const struct visit *visit = context;
	struct default_route route = { .ipv6 = fixed->rtm_family == AF_INET6,
				       .in_main_table = fixed->rtm_table == RT_TABLE_MAIN };

	if (!is_ip(fixed->rtm_family) || fixed->rtm_dst_len || fixed->rtm_type != RTN_UNICAST)
		return MNL_CB_OK;
	netlink_attributes(message, sizeof(*fixed), table, RTA_MAX);
	if (table[RTA_OIF])
		route.ifindex = mnl_attr_get_u32(table[RTA_OIF]);
	else if (table[RTA_MULTIPATH])
		route.ifindex = ((struct rtnexthop *)mnl_attr_get_payload(table[RTA_MULTIPATH]))
					->rtnh_ifindex;
	if (table[RTA_PRIORITY])
		route.metric = mnl_attr_get_u32(table[RTA_PRIORITY]);
	visit->visitor(visit->context, &route);
	return MNL_CB_OK;
}

int default_routes_visit(default_route_visitor *visit, void *context)
{
	const struct rtmsg fixed = { 0 };
	union netlink_request request;

	return netlink_call(
		netlink_start(&request, RTM_GETROUTE, NLM_F_DUMP, &fixed, sizeof(fixed)),
		take_default_route, &(struct visit){ visit, context });
}

bool prefix_holds(const struct prefix *prefix, const uint8_t *gid)
{
	unsigned int bytes = prefix->bits / NBBY, rest = prefix->bits % NBBY;

	return !memcmp(prefix->gid, gid, bytes) &&
	       (!rest || !((prefix->gid[bytes] ^ gid[bytes]) >> (NBBY - rest)));
}

bool route_parse_neighbour(const struct nlmsghdr *message, struct neighbour *neighbour)
{
	const struct ndmsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *table[NDA_MAX + 1];

	netlink_attributes(message, sizeof(*fixed), table, NDA_MAX);
	if (!is_ip(fixed->ndm_family) || !table[NDA_DST])
		return false;
	*neighbour = (struct neighbour){ .ifindex = fixed->ndm_ifindex,
					 .state = fixed->ndm_state,
					 .known = fixed->ndm_state & NEIGHBOUR_KNOWN };
	get_address(neighbour->gid, table[NDA_DST], 0);
	if (table[NDA_LLADDR])
		memcpy(neighbour->mac, mnl_attr_get_payload(table[NDA_LLADDR]),
		       MIN(sizeof(neighbour->mac), mnl_attr_get_payload_len(table[NDA_LLADDR])));
	if (table[NDA_CACHEINFO]) {
		const struct nda_cacheinfo *ticks = mnl_attr_get_payload(table[NDA_CACHEINFO]);

		neighbour->age_ms = ticks->ndm_updated * UINT64_C(1000) / sysconf(_SC_CLK_TCK);
	}
	return true;
}

static int take_neighbour(const struct nlmsghdr *message, void *neighbour)
{
	route_parse_neighbour(message, neighbour);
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
	return look_up(header, answer ? take_neighbour : NULL, answer);
}

int route_find_neighbour(const struct next_hop *hop, uint8_t *mac)
{
	struct neighbour neighbour = { 0 };

	neighbour_call(hop, &neighbour);
	if (neighbour.known) {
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

/* An empty datagram for the discard service, which the kernel needs the neighbour for. */
static void nudge(const struct next_hop *hop)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_port = htons(DISCARD_PORT) };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_port = v4.sin_port };
	bool ipv4 = gid_is_ipv4(hop->gid);
	int fd = socket(family_of(hop->gid), SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return;
	memcpy(&v4.sin_addr, hop->gid + GID_IPV4_OFFSET, sizeof(v4.sin_addr));
	memcpy(&v6.sin6_addr, hop->gid, GID_SIZE);
	if (!setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &hop->ifindex, sizeof(hop->ifindex)))
		sendto(fd, NULL, 0, 0, ipv4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6,
		       ipv4 ? sizeof(v4) : sizeof(v6));
	close(fd);
}

int route_await_neighbour(const struct next_hop *hop, uint8_t *mac)
{
	struct neighbour neighbour = { 0 };

	neighbour_call(hop, &neighbour);
	if (neighbour.state & NUD_FAILED && neighbour.age_ms < FAILURE_HOLDS_MS)
		return EHOSTUNREACH;
	if (!(neighbour.state & (NEIGHBOUR_KNOWN | NUD_INCOMPLETE))) {
		nudge(hop);
		neighbour_call(hop, &neighbour);
	}
	memcpy(mac, neighbour.mac, sizeof(neighbour.mac));
	return neighbour.state & NUD_INCOMPLETE ? EAGAIN : 0;
}

/* The default route through the address, or with to_address the one to it, on the link. */
static int add_route(uint32_t ifindex, const uint8_t *address, bool to_address)
{
	const uint8_t bits = gid_is_ipv4(address) ? 32 : 128;
	const struct rtmsg fixed = { .rtm_family = family_of(address),
				     .rtm_dst_len = to_address ? bits : 0,
				     .rtm_table = RT_TABLE_MAIN,
				     .rtm_protocol = RTPROT_STATIC,
				     .rtm_scope = to_address ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE,
				     .rtm_type = RTN_UNICAST };
	union netlink_request request;
	struct nlmsghdr *header =
		netlink_start(&request, RTM_NEWROUTE, NLM_F_CREATE, &fixed, sizeof(fixed));

	put_address(header, to_address ? RTA_DST : RTA_GATEWAY, address);
	mnl_attr_put_u32(header, RTA_OIF, ifindex);
	return netlink_call(header, NULL, NULL);
}

int route_add_default(uint32_t ifindex, const uint8_t *gateway)
{
	int error = add_route(ifindex, gateway, true);

	return error ? error : add_route(ifindex, gateway, false);
}
