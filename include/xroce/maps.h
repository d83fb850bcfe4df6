/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The contents of the maps that the daemon writes and the BPF programs read. */
#pragma once

#include <linux/types.h>

#include "xroce/device.h"
#include "xroce/verdicts.h"

#define XROCE_PROGRAM_NAME "xroce_receive"

enum {
	XROCE_MAX_GROUPS = 4096,
	XROCE_MAX_GROUP_PORTS = 256,
	XROCE_VLAN_COUNT = 4096,
	/*
	 * A port's inner end has this ifindex plus the port's slot. It is never the outer end's:
	 * the kernel takes up to a second to notice the carrier of a veth whose ends share one.
	 */
	XROCE_INNER_IFINDEX = 1 << 30,
};

/* With ifindex 0, the XDP program passes everything and the guard drops everything. */
struct xroce_config {
	__u32 ifindex;
	__u32 mtu; /* the interface's */
	__u32 hub_ifindex; /* where multicast frames go to be copied; 0 until a group is joined */
	__u32 relay_ifindex; /* the hub's other end, if the interface has generic XDP */
	__u8 mac[6];
	__u8 capturing;
	__u8 priority_tag;
	__u8 generic_ports;
	__u8 vlans[XROCE_VLAN_COUNT / 8]; /* a bit for each that has a GID */
};

/* Its value is a __u32 with bit 1 << type set for each enum xroce_gid_type. */
struct xroce_address {
	__u8 gid[16];
	__u32 vlan;
};

/* An address's value has these bits, each shifted by the type of a GID that it is or was. */
enum {
	XROCE_ADDRESS_PRESENT = 1,
	XROCE_ADDRESS_FORMER = 1 << 8
};

/* A QP number's low bits are its index in an array, which costs a frame less than hashing. */
union xroce_steering {
	struct {
		__u32 qpn : 24;
		__u32 direct : 8;
		__u32 ifindex; /* of its port's outer end; 0 in a free entry */
	};
	__u64 word; /* both sides access it whole */
};

/* Its key is the group's GID. */
struct xroce_group {
	__u32 count;
	__u32 ifindexes[XROCE_MAX_GROUP_PORTS];
};

struct xroce_verdict_counts {
	__u64 of[XROCE_VERDICT_COUNT];
};
