/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device as its daemon describes it to clients. */
#pragma once

#include <linux/types.h>

#include "xroce/fault.h"
#include "xroce/limits.h"

enum xroce_gid_type {
	XROCE_GID_UNUSED,
	XROCE_GID_ROCE_V1,
	XROCE_GID_ROCE_V2,
};

struct xroce_gid {
	__u8 raw[16]; /* an IPv4 address is ::ffff:a.b.c.d */
	__u32 ifindex; /* the interface, or the VLAN device that has the address */
	__u16 vlan; /* 0 on the interface itself */
	__u8 type; /* enum xroce_gid_type */
	__u8 keeps_gso_whole; /* its interface is a veth, which joins no packets by default */
};

enum xroce_link {
	XROCE_LINK_XDP,
	XROCE_LINK_SOCKET,
};

struct xroce_device_info {
	char name[XROCE_NAME_SIZE];
	char ifname[XROCE_NAME_SIZE];
	__u32 ifindex;
	__u32 mtu; /* active MTU in payload bytes: 256 to 4096 */
	__u32 speed_mbps; /* 0 when the driver does not say */
	__u32 carrier_changes; /* counts each up and each down, so that no short flap goes unseen */
	__u32 route_edition; /* changes when routes that were given out may no longer hold */
	__u8 mac[6];
	__u8 has_carrier;
	__u8 capturing; /* direct clients then send through their port, where the capture sees it */
	__u8 removed; /* the interface is gone, or the device was taken down */
	__u8 link; /* enum xroce_link */
	__u8 automatic; /* `xroce run` made it; it picks its interface, and ends by itself */
	__u8 local_only; /* its sockets could not have RoCE's UDP port */
	struct xroce_network network;
	struct xroce_position position; /* in that */
	/* By fault rules. */
	__u8 is_forced_down;
	__u8 is_unplugged; /* it shows as removed, but its daemon goes on, and it may come back */
	__u8 moved_gid; /* the index that GID 1's address has instead, or 0 */
	__u8 gid_moves; /* counts the changes of that, so that no short one goes unseen */
	/* The daemon has found that GSO buffers fail, and single packets do not. */
	__u32 splits_gso;
	__u32 fault_count;
	struct xroce_fault_rule faults[XROCE_MAX_FAULT_RULES];
	struct xroce_gid gids[XROCE_MAX_GIDS];
	/* The last to go, newest first. QPs that were connected within the host go on using them.
	 */
	struct xroce_gid former_gids[XROCE_MAX_FORMER_GIDS];
};

/*
 * Past its table, an automatic or private device keeps the machine's other addresses. No program
 * finds them by looking, and rdma_cm gives out their indexes.
 */
static inline __u32 xroce_gid_table_length(const struct xroce_device_info *info)
{
	return info->automatic || info->network.hosts ? XROCE_MAX_GIDS / 2 : XROCE_MAX_GIDS;
}

/* How frames get from one of the device's GIDs to a peer's. */
struct xroce_route {
	__u8 sgid[16];
	__u8 dgid[16];
	__u8 smac[6];
	__u8 dmac[6]; /* the peer's, its gateway's or its multicast group's */
	__u16 vlan;
	__u8 tagged; /* a VLAN GID, or a device with --priority-tag */
	__u8 roce_v1;
	__u8 local; /* dgid is this device's own, or a group that cannot be reached beyond it */
	__u8 routed; /* untagged, and dmac is what the kernel's routes and neighbours give */
	__u16 mtu; /* the most payload bytes that a packet may have */
	__u32 ifindex; /* sgid's */
	__u32 edition; /* the device's route_edition, when this was true */
};
