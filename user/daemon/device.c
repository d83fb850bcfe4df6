/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/device.h"

#include <errno.h>
#include <linux/pkt_sched.h>
#include <net/if.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/backend.h"
#include "daemon/core/loop.h"
#include "daemon/gids.h"
#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/state.h"
#include "host/ethtool.h"
#include "host/interface.h"

struct xroce_device_info device;

static struct {
	void (*changed)(void);
	struct mnl_socket *socket;
	struct loop_source events, retry;
	bool stale;
} monitor;

void device_announce(void)
{
	monitor.changed();
}

static void set_running(bool up)
{
	device.carrier_changes += up != device.has_carrier;
	device.has_carrier = up;
}

void device_describe(const struct interface *interface)
{
	set_running(interface->running);
	device.ifindex = interface->ifindex;
	memcpy(device.ifname, interface->name, sizeof(device.ifname));
	if (interface->ethernet)
		memcpy(device.mac, interface->mac, sizeof(device.mac));
	device.mtu = active_mtu(interface->mtu);
	device.speed_mbps = ethtool_speed_mbps(device.ifindex);
}

static int refresh(void)
{
	int error = backend->refresh();

	if (error == ENODEV) {
		set_running(false);
		device.removed = true;
	}
	memcpy(saved->ifname, device.ifname, sizeof(saved->ifname));
	memcpy(saved->gids, device.gids, sizeof(saved->gids));
	memcpy(saved->former_gids, device.former_gids, sizeof(saved->former_gids));
	saved->carrier_changes = device.carrier_changes;
	return error;
}

static bool is_known_member(uint32_t ifindex)
{
	for (unsigned int i = 0; i < MOST_MEMBERS; i++)
		if (saved->members[i].ifindex == ifindex)
			return true;
	return false;
}

/* A new root qdisc may divide the transmit queues into traffic classes. */
static void note_qdisc(const struct tcmsg *qdisc)
{
	uint32_t ifindex = qdisc->tcm_ifindex;

	monitor.stale |= qdisc->tcm_parent == TC_H_ROOT &&
			 (ifindex == device.ifindex || is_known_member(ifindex));
}

static void note_interface(const struct nlmsghdr *message)
{
	struct interface interface;

	interface_parse(message, &interface);
	if (interface.ifindex == device.ifindex) {
		set_running(interface.running);
		monitor.stale = true;
		return;
	}
	monitor.stale |= interface.vlan || gids_use_vlan_device(interface.ifindex) ||
			 is_known_member(interface.ifindex) ||
			 interface.master_ifindex == device.ifindex;
	if (message->nlmsg_type == RTM_DELLINK)
		backend->interface_gone(interface.ifindex);
}

static int note_event(const struct nlmsghdr *message, __attribute__((unused)) void *context)
{
	const void *fixed = mnl_nlmsg_get_payload(message);
	uint32_t ifindex;

	switch (message->nlmsg_type) {
	case RTM_NEWQDISC:
	case RTM_DELQDISC:
		note_qdisc(fixed);
		break;
	case RTM_NEWADDR:
	case RTM_DELADDR:
		ifindex = ((const struct ifaddrmsg *)fixed)->ifa_index;
		monitor.stale |= device.automatic || ifindex == device.ifindex ||
				 gids_use_vlan_device(ifindex);
		break;
	case RTM_NEWLINK:
	case RTM_DELLINK:
		monitor.stale |= device.automatic;
		/* A bridge tells of its members with the same types, under its own family. */
		if (((const struct ifinfomsg *)fixed)->ifi_family == AF_UNSPEC)
			note_interface(message);
		break;
	case RTM_NEWROUTE:
	case RTM_DELROUTE:
		/* Only so wide a route can stand in for the default one. */
		monitor.stale |= ((const struct rtmsg *)fixed)->rtm_dst_len < 8;
		break;
	case RTM_NEWRULE:
	case RTM_DELRULE:
		monitor.stale = true;
		break;
	default:
		break;
	}
	return MNL_CB_OK;
}

static void follow_interface(__attribute__((unused)) struct loop_source *source)
{
	char buffer[NETLINK_BUFFER_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));
	const struct xroce_device_info before = device;
	ssize_t size;

	while ((size = mnl_socket_recvfrom(monitor.socket, buffer, sizeof(buffer))) > 0)
		mnl_cb_run(buffer, size, 0, 0, note_event, NULL);
	if (size < 0 && errno != EAGAIN) {
		/* Events were lost. */
		monitor.stale = true;
		backend->interface_gone(0);
	}
	if (!monitor.stale)
		return;
	monitor.stale = refresh() != 0;
	if (monitor.stale && !device.removed)
		loop_on_deadline(&monitor.retry, clock_now() + 100 * MILLISECOND, follow_interface);
	if (memcmp(&before, &device, sizeof(device)) != 0)
		device_announce();
}

int device_start(void (*changed)(void))
{
	unsigned int groups = RTMGRP_LINK | RTMGRP_TC | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR;

	monitor.changed = changed;
	memcpy(device.name, saved->name, sizeof(device.name));
	device.link = backend->link;
	if (device.network.hosts)
		return 0;
	if (device.automatic)
		groups |= RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE | RTMGRP_IPV4_RULE |
			  1U << (RTNLGRP_IPV6_RULE - 1);
	monitor.socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (!monitor.socket || mnl_socket_bind(monitor.socket, groups, MNL_SOCKET_AUTOPID))
		return errno;
	loop_on_readable(&monitor.events, mnl_socket_get_fd(monitor.socket), follow_interface);

	memcpy(device.gids, saved->gids, sizeof(device.gids));
	memcpy(device.former_gids, saved->former_gids, sizeof(device.former_gids));
	device.ifindex = saved->ifindex;
	memcpy(device.ifname, saved->ifname, sizeof(device.ifname));
	/* The interface starts down, so the count is odd while it is up. */
	device.carrier_changes = saved->carrier_changes;
	device.has_carrier = saved->carrier_changes % 2;
	return refresh();
}

void device_stop(void)
{
	loop_remove(&monitor.events);
	loop_remove(&monitor.retry);
}

int device_find_interface(struct interface *interface)
{
	const char *name = daemon_options.interface;
	uint32_t ifindex = if_nametoindex(name);

	if (!ifindex || interface_query(ifindex, interface))
		return log_error(ENODEV, "there is no interface %s.\n       `ip link` lists them.",
				 name);
	if (interface_is_internal(interface->name))
		return log_error(EINVAL,
				 "%s is a part of an xroce device.\n"
				 "       Choose the interface that leads to the peer.",
				 name);
	return 0;
}
