/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "host/interface.h"

#include <errno.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"

static void parse_vlan(const struct nlattr *data, struct interface *interface)
{
	const struct nlattr *vlan[IFLA_VLAN_MAX + 1];
	struct nlattr *entry;

	netlink_nested(data, vlan, IFLA_VLAN_MAX);
	if (!vlan[IFLA_VLAN_ID] || !vlan[IFLA_VLAN_PROTOCOL] ||
	    load_be16(mnl_attr_get_payload(vlan[IFLA_VLAN_PROTOCOL])) != ETHERTYPE_VLAN)
		return;
	interface->vlan = mnl_attr_get_u16(vlan[IFLA_VLAN_ID]);
	if (!vlan[IFLA_VLAN_EGRESS_QOS])
		return;
	mnl_attr_for_each_nested(entry, vlan[IFLA_VLAN_EGRESS_QOS]) {
		const struct ifla_vlan_qos_mapping *mapping = mnl_attr_get_payload(entry);

		if (mapping->from < VLAN_PRIORITIES)
			interface->egress_pcp[mapping->from] = mapping->to;
	}
}

void interface_parse(const struct nlmsghdr *message, struct interface *interface)
{
	const struct ifinfomsg *fixed = mnl_nlmsg_get_payload(message);
	const struct nlattr *table[IFLA_MAX + 1], *info[IFLA_INFO_MAX + 1];

	netlink_attributes(message, sizeof(*fixed), table, IFLA_MAX);
	*interface = (struct interface){
		.ifindex = fixed->ifi_index,
		.lower_ifindex = table[IFLA_LINK] ? mnl_attr_get_u32(table[IFLA_LINK]) : 0,
		.master_ifindex = table[IFLA_MASTER] ? mnl_attr_get_u32(table[IFLA_MASTER]) : 0,
		.mtu = table[IFLA_MTU] ? mnl_attr_get_u32(table[IFLA_MTU]) : 0,
		.ethernet = fixed->ifi_type == ARPHRD_ETHER && table[IFLA_ADDRESS],
		/* The flag follows the carrier up to a second late. */
		.running = fixed->ifi_flags & IFF_RUNNING && table[IFLA_CARRIER] &&
			   mnl_attr_get_u8(table[IFLA_CARRIER]),
	};
	if (table[IFLA_IFNAME])
		snprintf(interface->name, sizeof(interface->name), "%s",
			 mnl_attr_get_str(table[IFLA_IFNAME]));
	if (interface->ethernet)
		memcpy(interface->mac, mnl_attr_get_payload(table[IFLA_ADDRESS]),
		       sizeof(interface->mac));
	if (table[IFLA_STATS64])
		memcpy(&interface->tx_dropped,
		       (const char *)mnl_attr_get_payload(table[IFLA_STATS64]) +
			       offsetof(struct rtnl_link_stats64, tx_dropped),
		       sizeof(interface->tx_dropped));
	netlink_nested(table[IFLA_LINKINFO], info, IFLA_INFO_MAX);
	if (info[IFLA_INFO_KIND])
		snprintf(interface->kind, sizeof(interface->kind), "%s",
			 mnl_attr_get_str(info[IFLA_INFO_KIND]));
	if (!table[IFLA_LINK_NETNSID] && !strcmp(interface->kind, "vlan"))
		parse_vlan(info[IFLA_INFO_DATA], interface);
}

static int take_interface(const struct nlmsghdr *message, void *interface)
{
	interface_parse(message, interface);
	return MNL_CB_OK;
}

int interface_query(uint32_t ifindex, struct interface *interface)
{
	const struct ifinfomsg fixed = { .ifi_index = (int)ifindex };
	union netlink_request request;

	memset(interface, 0, sizeof(*interface));
	return netlink_call(netlink_start(&request, RTM_GETLINK, 0, &fixed, sizeof(fixed)),
			    take_interface, interface);
}

int interface_wait_until_running(uint32_t ifindex)
{
	uint64_t start = clock_now();
	struct interface interface;
	int error;

	while (!(error = interface_query(ifindex, &interface)) && !interface.running) {
		uint64_t waited = clock_now() - start;

		if (waited > 15 * SECOND)
			return ETIMEDOUT;
		usleep(200 + waited / MICROSECOND / 100);
	}
	return error;
}

bool interface_suits_generic_xdp(const struct interface *interface)
{
	/* A bond passes native XDP on to its members' drivers. */
	return interface->kind[0] && strcmp(interface->kind, "bond") != 0;
}

static int take_member(const struct nlmsghdr *message, void *context)
{
	struct members *members = context;

	if (members->count < MOST_MEMBERS)
		interface_parse(message, &members->of[members->count++]);
	return MNL_CB_OK;
}

int interface_list_members(const struct interface *interface, struct members *members)
{
	const struct ifinfomsg fixed = { 0 };
	union netlink_request request;
	struct nlmsghdr *header =
		netlink_start(&request, RTM_GETLINK, NLM_F_DUMP, &fixed, sizeof(fixed));

	members->count = 0;
	/* A bridge's ports have a master too. */
	if (interface_suits_generic_xdp(interface))
		return 0;
	mnl_attr_put_u32(header, IFLA_MASTER, interface->ifindex);
	return netlink_call(header, take_member, members);
}

bool interface_is_internal(const char *name)
{
	int end = 0;

	sscanf(name, "xroce%*[0-9]%*1[pm]%*[0-9]%n", &end);
	return end && !name[end];
}
