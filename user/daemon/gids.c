/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/gids.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/gid.h"
#include "daemon/device.h"
#include "daemon/options.h"
#include "host/interface.h"

enum {
	MOST_ADDRESSES = 1024,
	DUMP_ATTEMPTS = 16,
};

/* The interface first, then its VLAN devices, or in an automatic device all that are up. */
static struct interface interfaces[XROCE_MAX_GIDS];
static unsigned int interface_count;

struct address_list {
	unsigned int count;
	struct xroce_gid gids[MOST_ADDRESSES];
};

static const struct interface *find_interface(uint32_t ifindex)
{
	for (unsigned int i = 0; i < interface_count; i++)
		if (interfaces[i].ifindex == ifindex)
			return &interfaces[i];
	return NULL;
}

bool gids_use_vlan_device(uint32_t ifindex)
{
	return ifindex != interfaces[0].ifindex && find_interface(ifindex);
}

uint8_t gid_priority_to_sl(uint32_t gid_index, uint8_t priority)
{
	const struct interface *interface = find_interface(device.gids[gid_index].ifindex);

	if (interface && interface->vlan)
		priority = interface->egress_pcp[priority % VLAN_PRIORITIES];
	return priority & XROCE_MAX_SL;
}

static int take_vlan_device(const struct nlmsghdr *message, __attribute__((unused)) void *context)
{
	struct interface interface;

	interface_parse(message, &interface);
	/* With a MAC of its own, its frames would not be the device's. */
	if (interface.vlan && interface.lower_ifindex == interfaces[0].ifindex &&
	    interface_count < ARRAY_SIZE(interfaces) &&
	    !memcmp(interface.mac, interfaces[0].mac, sizeof(interface.mac)))
		interfaces[interface_count++] = interface;
	return MNL_CB_OK;
}

static int take_any_interface(const struct nlmsghdr *message, __attribute__((unused)) void *context)
{
	struct interface interface;

	interface_parse(message, &interface);
	if (interface.running && interface.ifindex != interfaces[0].ifindex &&
	    interface_count < ARRAY_SIZE(interfaces))
		interfaces[interface_count++] = interface;
	return MNL_CB_OK;
}

static int find_all_interfaces(void)
{
	const struct ifinfomsg fixed = { 0 };
	union netlink_request request;

	interface_count = 1;
	return netlink_call(netlink_start(&request, RTM_GETLINK, NLM_F_DUMP, &fixed, sizeof(fixed)),
			    take_any_interface, NULL);
}

static int find_vlan_devices(void)
{
	const struct ifinfomsg fixed = { 0 };
	union netlink_request request;
	struct nlmsghdr *header =
		netlink_start(&request, RTM_GETLINK, NLM_F_DUMP, &fixed, sizeof(fixed));
	struct nlattr *filter = mnl_attr_nest_start(header, IFLA_LINKINFO);

	mnl_attr_put_strz(header, IFLA_INFO_KIND, "vlan");
	mnl_attr_nest_end(header, filter);
	interface_count = 1;
	return netlink_call(header, take_vlan_device, NULL);
}

static int take_address(const struct nlmsghdr *message, void *context)
{
	const struct ifaddrmsg *fixed = mnl_nlmsg_get_payload(message);
	const struct interface *interface = find_interface(fixed->ifa_index);
	const struct nlattr *table[IFA_MAX + 1];
	struct address_list *list = context;

	netlink_attributes(message, sizeof(*fixed), table, IFA_MAX);

	/* On a point-to-point interface, IFA_ADDRESS is the peer's. */
	const struct nlattr *address = table[IFA_LOCAL] ?: table[IFA_ADDRESS];

	if (!interface || !address || fixed->ifa_flags & IFA_F_DADFAILED ||
	    (fixed->ifa_family != AF_INET && fixed->ifa_family != AF_INET6) ||
	    list->count == MOST_ADDRESSES)
		return MNL_CB_OK;

	struct xroce_gid *gid = &list->gids[list->count++];

	*gid = (struct xroce_gid){ .ifindex = interface->ifindex,
				   .vlan = interface->vlan,
				   .keeps_trains = !strcmp(interface->kind, "veth") };
	if (fixed->ifa_family == AF_INET)
		gid_from_ipv4(gid->raw, mnl_attr_get_payload(address));
	else
		memcpy(gid->raw, mnl_attr_get_payload(address), GID_SIZE);
	return MNL_CB_OK;
}

/* The kernel lists IPv4 addresses before IPv6 ones. */
static int list_addresses(struct address_list *list)
{
	const struct ifaddrmsg fixed = { 0 };
	union netlink_request request;

	list->count = 1;
	list->gids[0] =
		(struct xroce_gid){ .raw = { 0xfe, 0x80 }, .ifindex = interfaces[0].ifindex };
	guid_from_mac(list->gids[0].raw + GID_SIZE / 2, interfaces[0].mac);
	return netlink_call(netlink_start(&request, RTM_GETADDR, NLM_F_DUMP, &fixed, sizeof(fixed)),
			    take_address, list);
}

static bool same_address(const struct xroce_gid *a, const struct xroce_gid *b)
{
	return a->ifindex == b->ifindex && a->vlan == b->vlan && !memcmp(a->raw, b->raw, GID_SIZE);
}

static bool still_exists(const struct xroce_gid *gid, const struct address_list *list)
{
	if (gid->type == XROCE_GID_ROCE_V1 && !daemon_options.roce_v1)
		return false;
	for (unsigned int i = 0; i < list->count; i++)
		if (same_address(gid, &list->gids[i]))
			return true;
	return false;
}

static void insert(struct xroce_gid *table, const struct xroce_gid *address, uint8_t type)
{
	struct xroce_gid *vacant = NULL;

	for (struct xroce_gid *gid = table; gid < table + XROCE_MAX_GIDS; gid++) {
		if (gid->type == type && same_address(gid, address))
			return;
		if (!gid->type && !vacant)
			vacant = gid;
	}
	if (vacant) {
		*vacant = *address;
		vacant->type = type;
	}
}

static void insert_all(struct xroce_gid *table, const struct address_list *list, uint8_t type)
{
	for (unsigned int interface = 0; interface < interface_count; interface++)
		for (unsigned int i = 0; i < list->count; i++)
			if (list->gids[i].ifindex == interfaces[interface].ifindex)
				insert(table, &list->gids[i], type);
}

/* Even if the table has the address further on. */
static void fill_first_two(const struct address_list *list, const uint8_t *second)
{
	insert(device.gids, &list->gids[0], XROCE_GID_ROCE_V2);
	for (unsigned int i = 0; i < list->count && !device.gids[1].type; i++) {
		if (!memcmp(list->gids[i].raw, second, GID_SIZE)) {
			device.gids[1] = list->gids[i];
			device.gids[1].type = XROCE_GID_ROCE_V2;
		}
	}
}

uint32_t gids_least_mtu(void)
{
	uint32_t least = interfaces[0].mtu;

	for (const struct xroce_gid *gid = device.gids; gid < device.gids + XROCE_MAX_GIDS; gid++) {
		const struct interface *interface = find_interface(gid->ifindex);

		if (interface && !gid_is_link_local(gid->raw))
			least = MIN(least, interface->mtu);
	}
	return least;
}

int gids_refresh(const struct interface *own, const uint8_t *second)
{
	struct address_list list;
	int error = EINTR;

	interfaces[0] = *own;
	memcpy(interfaces[0].mac, device.mac, sizeof(device.mac));
	for (int attempt = 0; error == EINTR && attempt < DUMP_ATTEMPTS; attempt++) {
		error = device.automatic ? find_all_interfaces() : find_vlan_devices();
		if (!error)
			error = list_addresses(&list);
	}
	if (error)
		return error;

	/* After a change of MAC, index 0 must be the one that is derived from the new. */
	for (struct xroce_gid *gid = device.gids; gid < device.gids + XROCE_MAX_GIDS; gid++)
		if (!still_exists(gid, &list) ||
		    (gid->type == XROCE_GID_ROCE_V2 &&
		     same_address(gid, &list.gids[0]) != (gid == device.gids)))
			memset(gid, 0, sizeof(*gid));
	if (second)
		fill_first_two(&list, second);
	insert_all(device.gids, &list, XROCE_GID_ROCE_V2);
	if (daemon_options.roce_v1)
		insert_all(device.gids, &list, XROCE_GID_ROCE_V1);
	return 0;
}
