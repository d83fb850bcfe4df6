/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/netlink.h"

#include <errno.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"

struct nlmsghdr *netlink_start(union netlink_request *request, uint16_t type, uint16_t flags,
			       const void *fixed, size_t size)
{
	memset(request, 0, sizeof(*request));

	struct nlmsghdr *header = mnl_nlmsg_put_header(request);

	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(header, size), fixed, size);
	return header;
}

int netlink_call_on(int bus, struct nlmsghdr *request, mnl_cb_t callback, void *context)
{
	char answer[NETLINK_BUFFER_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));
	struct mnl_socket *socket = mnl_socket_open2(bus, SOCK_CLOEXEC);

	if (!socket)
		return errno;

	int status = mnl_socket_sendto(socket, request, request->nlmsg_len) < 0 ? MNL_CB_ERROR
										: MNL_CB_OK;

	while (status == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(socket, answer, sizeof(answer));

		status =
			size < 0 ? MNL_CB_ERROR : mnl_cb_run(answer, size, 0, 0, callback, context);
	}

	int error = status == MNL_CB_ERROR ? errno : 0;

	mnl_socket_close(socket);
	return error;
}

int netlink_call(struct nlmsghdr *request, mnl_cb_t callback, void *context)
{
	return netlink_call_on(NETLINK_ROUTE, request, callback, context);
}

static void index_attributes(const void *start, size_t size, const struct nlattr **table,
			     uint16_t last)
{
	memset(table, 0, (last + 1) * sizeof(*table));
	for (const struct nlattr *attribute = start;
	     size && mnl_attr_ok(attribute, (const char *)start + size - (const char *)attribute);
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) <= last)
			table[mnl_attr_get_type(attribute)] = attribute;
}

void netlink_attributes(const struct nlmsghdr *message, size_t fixed_size,
			const struct nlattr **table, uint16_t last)
{
	index_attributes(mnl_nlmsg_get_payload_offset(message, fixed_size),
			 mnl_nlmsg_get_payload_len(message) - MNL_ALIGN(fixed_size), table, last);
}

void netlink_nested(const struct nlattr *nest, const struct nlattr **table, uint16_t last)
{
	index_attributes(nest ? mnl_attr_get_payload(nest) : NULL,
			 nest ? mnl_attr_get_payload_len(nest) : 0, table, last);
}

static void parse_vlan(const struct nlattr *link_info, struct link_state *link)
{
	const struct nlattr *info[IFLA_INFO_MAX + 1], *vlan[IFLA_VLAN_MAX + 1];
	struct nlattr *entry;

	netlink_nested(link_info, info, IFLA_INFO_MAX);
	if (!info[IFLA_INFO_KIND] || strcmp(mnl_attr_get_str(info[IFLA_INFO_KIND]), "vlan") != 0)
		return;
	netlink_nested(info[IFLA_INFO_DATA], vlan, IFLA_VLAN_MAX);
	if (!vlan[IFLA_VLAN_ID] || !vlan[IFLA_VLAN_PROTOCOL] ||
	    load_be16(mnl_attr_get_payload(vlan[IFLA_VLAN_PROTOCOL])) != ETHERTYPE_VLAN)
		return;
	link->vlan = mnl_attr_get_u16(vlan[IFLA_VLAN_ID]);
	if (!vlan[IFLA_VLAN_EGRESS_QOS])
		return;
	mnl_attr_for_each_nested(entry, vlan[IFLA_VLAN_EGRESS_QOS]) {
		const struct ifla_vlan_qos_mapping *mapping = mnl_attr_get_payload(entry);

		if (mapping->from < VLAN_PRIORITIES)
			link->egress_pcp[mapping->from] = mapping->to;
	}
}

void netlink_parse_link(const struct nlmsghdr *message, struct link_state *link)
{
	const struct ifinfomsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *table[IFLA_MAX + 1];

	netlink_attributes(message, sizeof(*fixed), table, IFLA_MAX);
	*link = (struct link_state){
		.ifindex = fixed->ifi_index,
		.lower_ifindex = table[IFLA_LINK] ? mnl_attr_get_u32(table[IFLA_LINK]) : 0,
		.mtu = table[IFLA_MTU] ? mnl_attr_get_u32(table[IFLA_MTU]) : 0,
		.ethernet = fixed->ifi_type == ARPHRD_ETHER && table[IFLA_ADDRESS],
		/* The flag follows the carrier up to a second late. */
		.running = fixed->ifi_flags & IFF_RUNNING && table[IFLA_CARRIER] &&
			   mnl_attr_get_u8(table[IFLA_CARRIER]),
	};
	if (table[IFLA_IFNAME])
		snprintf(link->name, sizeof(link->name), "%s",
			 mnl_attr_get_str(table[IFLA_IFNAME]));
	if (link->ethernet)
		memcpy(link->mac, mnl_attr_get_payload(table[IFLA_ADDRESS]), sizeof(link->mac));
	if (table[IFLA_STATS64])
		memcpy(&link->tx_dropped,
		       (const char *)mnl_attr_get_payload(table[IFLA_STATS64]) +
			       offsetof(struct rtnl_link_stats64, tx_dropped),
		       sizeof(link->tx_dropped));
	if (!table[IFLA_LINK_NETNSID])
		parse_vlan(table[IFLA_LINKINFO], link);
}

static int take_link(const struct nlmsghdr *message, void *link)
{
	netlink_parse_link(message, link);
	return MNL_CB_OK;
}

int netlink_get_link(uint32_t ifindex, struct link_state *link)
{
	const struct ifinfomsg fixed = { .ifi_index = (int)ifindex };
	union netlink_request request;

	memset(link, 0, sizeof(*link));
	return netlink_call(netlink_start(&request, RTM_GETLINK, 0, &fixed, sizeof(fixed)),
			    take_link, link);
}

int netlink_wait_for_link(uint32_t ifindex)
{
	uint64_t start = clock_now();
	struct link_state link;
	int error;

	while (!(error = netlink_get_link(ifindex, &link)) && !link.running) {
		uint64_t waited = clock_now() - start;

		if (waited > 15 * SECOND)
			return ETIMEDOUT;
		usleep(200 + waited / MICROSECOND / 100);
	}
	return error;
}
