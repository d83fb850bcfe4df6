/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For a kernel without 8021q. Preloaded into the daemon, it has rtnetlink describe a link named
 * PARENT.ID as that VLAN device, with the egress map 2:3.
 */
#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* The new message is the shorter, and the rest of the old one becomes padding. */
static void disguise(struct nlmsghdr *message)
{
	const struct ifla_vlan_qos_mapping mapping = { .from = 2, .to = 3 };
	uint32_t old_length = message->nlmsg_len;
	char name[IF_NAMESIZE] = "", mac[ETH_ALEN] = "";
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, message, sizeof(struct ifinfomsg)) {
		if (mnl_attr_get_type(attribute) == IFLA_IFNAME)
			strncpy(name, mnl_attr_get_str(attribute), sizeof(name) - 1);
		if (mnl_attr_get_type(attribute) == IFLA_ADDRESS)
			memcpy(mac, mnl_attr_get_payload(attribute), sizeof(mac));
	}

	char *dot = strchr(name, '.');

	if (!dot)
		return;
	message->nlmsg_len = NLMSG_LENGTH(sizeof(struct ifinfomsg));
	mnl_attr_put_strz(message, IFLA_IFNAME, name);
	mnl_attr_put(message, IFLA_ADDRESS, sizeof(mac), mac);
	*dot = 0;
	mnl_attr_put_u32(message, IFLA_LINK, if_nametoindex(name));

	struct nlattr *info = mnl_attr_nest_start(message, IFLA_LINKINFO);

	mnl_attr_put_strz(message, IFLA_INFO_KIND, "vlan");

	struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);

	mnl_attr_put_u16(message, IFLA_VLAN_PROTOCOL, htons(ETHERTYPE_VLAN));
	mnl_attr_put_u16(message, IFLA_VLAN_ID, strtol(dot + 1, NULL, 10));

	struct nlattr *map = mnl_attr_nest_start(message, IFLA_VLAN_EGRESS_QOS);

	mnl_attr_put(message, IFLA_VLAN_QOS_MAPPING, sizeof(mapping), &mapping);
	mnl_attr_nest_end(message, map);
	mnl_attr_nest_end(message, data);
	mnl_attr_nest_end(message, info);
	*(struct nlattr *)mnl_nlmsg_get_payload_tail(message) =
		(struct nlattr){ .nla_len = old_length - message->nlmsg_len, .nla_type = IFLA_PAD };
	message->nlmsg_len = old_length;
}

ssize_t mnl_socket_recvfrom(const struct mnl_socket *nl, void *buf, size_t siz)
{
	ssize_t size = recv(mnl_socket_get_fd(nl), buf, siz, 0);
	int left = size;

	for (struct nlmsghdr *message = buf; mnl_nlmsg_ok(message, left);
	     message = mnl_nlmsg_next(message, &left))
		if (message->nlmsg_type == RTM_NEWLINK || message->nlmsg_type == RTM_DELLINK)
			disguise(message);
	return size;
}
