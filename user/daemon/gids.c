/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/gids.h"

#include <errno.h>

#include "base/gid.h"
#include "daemon/device.h"
#include "daemon/options.h"
#include "host/address.h"

enum {
	MOST_INTERFACES = 1024,
	MOST_ADDRESSES = 1024,
	DUMP_ATTEMPTS = 16,
};

/* The interface first, then its VLAN devices, or in an automatic device all others. */
static struct interface interfaces[MOST_INTERFACES];
static unsigned int interface_count;

struct address_list {
	unsigned int count;
	struct xroce_gid gids[MOST_ADDRESSES];
	const uint8_t *source; /* as given to gids_refresh() */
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

uint8_t gid_priority_to_sl(const struct xroce_device_info *info, uint32_t gid_index,
			   uint8_t priority)
{
	const struct interface *interface = find_interface(info->gids[gid_index].ifindex);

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
	if (interface.ifindex != interfaces[0].ifindex && interface_count < ARRAY_SIZE(interfaces))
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

static struct xroce_gid gid_on(const struct interface *interface, const uint8_t *raw)
{
	struct xroce_gid gid = { .ifindex = interface->ifindex,
				 .vlan = interface->vlan,
				 .type = XROCE_GID_ROCE_V2,
				 .keeps_gso_whole = !strcmp(interface->kind, "veth") };

	memcpy(gid.raw, raw, GID_SIZE);
	return gid;
}

static void take_address(void *context, uint32_t ifindex, const uint8_t *raw)
{
	const struct interface *interface = find_interface(ifindex);
	struct address_list *list = context;

	/* The last place is for GID 0. */
	if (interface && list->count < MOST_ADDRESSES - 1)
		list->gids[list->count++] = gid_on(interface, raw);
}

static int list_addresses(struct address_list *list)
{
	int error = EINTR;

	for (int attempt = 0; error == EINTR && attempt < DUMP_ATTEMPTS; attempt++) {
		list->count = 0;
		error = device.automatic ? find_all_interfaces() : find_vlan_devices();
		if (!error)
			error = addresses_visit(take_address, list);
	}
	return error;
}

static bool same_address(const struct xroce_gid *a, const struct xroce_gid *b)
{
	return a->ifindex == b->ifindex && a->vlan == b->vlan && !memcmp(a->raw, b->raw, GID_SIZE);
}

static bool is_listed(const struct xroce_gid *gid, const struct address_list *list)
{
	for (unsigned int i = 0; i < list->count; i++)
		if (same_address(gid, &list->gids[i]))
			return true;
	return false;
}

/* A host may keep its one address on loopback, and send from that through every interface. */
static bool is_own(const struct xroce_gid *gid, const struct address_list *list)
{
	return gid->ifindex == interfaces[0].ifindex ||
	       (list->source && !memcmp(gid->raw, list->source, GID_SIZE));
}

static unsigned int reach_of(const struct xroce_gid *gid)
{
	return gid_is_ipv4(gid->raw) ? 2 : !gid_is_link_local(gid->raw);
}

/* The one that a peer would use, or NULL. Of equals, that which GID 1 is already. */
static const struct xroce_gid *find_main_address(const struct address_list *list)
{
	const struct xroce_gid *best = NULL;
	unsigned int best_score = 0;

	for (const struct xroce_gid *gid = list->gids; gid < list->gids + list->count; gid++) {
		unsigned int score = 1 + 4 * reach_of(gid) +
				     2 * same_address(gid, &device.gids[1]) +
				     (list->source && !memcmp(gid->raw, list->source, GID_SIZE));

		if (is_own(gid, list) && score > best_score) {
			best = gid;
			best_score = score;
		}
	}
	return best;
}

static bool is_own_link_local(const struct xroce_gid *gid)
{
	return gid->ifindex == interfaces[0].ifindex && gid_is_link_local(gid->raw);
}

/* An adapter derives it from its MAC. A socket can only send from an address that the host has. */
static struct xroce_gid choose_gid_0(const struct address_list *list)
{
	const struct xroce_gid *main = find_main_address(list);
	uint8_t raw[GID_SIZE] = { 0xfe, 0x80 };

	/* Without IPv4, UCX and NCCL take GID 0, and a link-local one would cross no router. */
	if (device.automatic && main && !gid_is_ipv4(main->raw) && !gid_is_link_local(main->raw))
		return *main;
	guid_from_mac(raw + GID_SIZE / 2, interfaces[0].mac);

	struct xroce_gid derived = gid_on(interfaces, raw);

	if (device.link == XROCE_LINK_XDP || is_listed(&derived, list))
		return derived;
	/* The kernel takes it from an interface that goes down, and gives it back. */
	if (is_own_link_local(device.gids) &&
	    (is_listed(device.gids, list) || !interfaces[0].running))
		return device.gids[0];
	for (const struct xroce_gid *gid = list->gids; gid < list->gids + list->count; gid++)
		if (is_own_link_local(gid))
			return *gid;
	return main && interfaces[0].ifindex != LOOPBACK_IFINDEX ? *main : derived;
}

/* Some programs take the highest GID, so in an automatic device each must lead to other hosts. */
static bool is_in_table(const struct xroce_gid *gid, const struct address_list *list)
{
	return !device.automatic || (is_own(gid, list) && !gid_is_link_local(gid->raw));
}

/* GID 0 may repeat a later address, but not a link-local one. */
static bool is_gid_0s_alone(const struct xroce_gid *gid)
{
	return gid->type == XROCE_GID_ROCE_V2 && gid_is_link_local(gid->raw) &&
	       same_address(gid, device.gids);
}

static bool keeps_index(unsigned int index, const struct address_list *list)
{
	const struct xroce_gid *gid = &device.gids[index];

	return is_listed(gid, list) && !is_gid_0s_alone(gid) &&
	       (gid->type != XROCE_GID_ROCE_V1 || daemon_options.roce_v1) &&
	       is_in_table(gid, list) == (index < xroce_gid_table_length(&device));
}

static void retire(struct xroce_gid *gid)
{
	struct xroce_gid *former = device.former_gids;
	unsigned int moved = 0;

	while (moved < XROCE_MAX_FORMER_GIDS - 1 && memcmp(&former[moved], gid, sizeof(*gid)) != 0)
		moved++;
	memmove(former + 1, former, moved * sizeof(*former));
	*former = *gid;
	*gid = (struct xroce_gid){ 0 };
}

static void insert(struct xroce_gid gid, uint8_t type, const struct address_list *list)
{
	struct xroce_gid *table_end = device.gids + xroce_gid_table_length(&device), *vacant = NULL;
	bool in_table = is_in_table(&gid, list);
	struct xroce_gid *end = in_table ? table_end : device.gids + XROCE_MAX_GIDS;

	gid.type = type;
	if (is_gid_0s_alone(&gid))
		return;
	for (struct xroce_gid *each = in_table ? device.gids + 1 : table_end; each < end; each++) {
		if (each->type == type && same_address(each, &gid))
			return;
		if (!each->type && !vacant)
			vacant = each;
	}
	/* Each container adds a link-local address, and those must not crowd out the others. */
	for (struct xroce_gid *each = table_end; each < end && !vacant; each++)
		if (gid_is_link_local(each->raw) && !gid_is_link_local(gid.raw))
			vacant = each;
	if (vacant)
		*vacant = gid;
}

static void insert_all(const struct address_list *list, uint8_t type)
{
	insert(device.gids[0], type, list);
	for (unsigned int interface = 0; interface < interface_count; interface++)
		for (unsigned int i = 0; i < list->count; i++)
			if (list->gids[i].ifindex == interfaces[interface].ifindex)
				insert(list->gids[i], type, list);
}

uint32_t gid_active_mtu(const struct xroce_device_info *info, uint32_t gid_index)
{
	const struct interface *interface = find_interface(info->gids[gid_index].ifindex);

	return interface && gid_index >= xroce_gid_table_length(info) ? active_mtu(interface->mtu)
								      : info->mtu;
}

int gids_refresh(const struct interface *own, const uint8_t *source)
{
	struct address_list list = { .source = source };

	interfaces[0] = *own;
	memcpy(interfaces[0].mac, device.mac, sizeof(device.mac));

	int error = list_addresses(&list);

	if (error)
		return error;
	device.gids[0] = choose_gid_0(&list);
	if (!is_listed(device.gids, &list))
		list.gids[list.count++] = device.gids[0];

	const struct xroce_gid *main = find_main_address(&list);

	for (unsigned int index = 1; index < XROCE_MAX_GIDS; index++)
		if (device.gids[index].type && !keeps_index(index, &list))
			retire(&device.gids[index]);
	if (device.automatic)
		device.gids[1] = *main;
	insert_all(&list, XROCE_GID_ROCE_V2);
	if (daemon_options.roce_v1)
		insert_all(&list, XROCE_GID_ROCE_V1);
	return 0;
}
