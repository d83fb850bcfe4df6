/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A network interface, as the kernel describes it. */
#pragma once

#include "host/netlink.h"
#include "xroce/limits.h"

enum {
	VLAN_PRIORITIES = 16,
	MOST_MEMBERS = 32
};

struct interface {
	char name[XROCE_NAME_SIZE];
	char kind[XROCE_NAME_SIZE]; /* such as "veth"; empty for hardware */
	uint32_t ifindex;
	uint32_t lower_ifindex; /* a VLAN device's parent, or a veth's peer */
	uint32_t master_ifindex;
	uint32_t mtu;
	uint8_t mac[6];
	bool ethernet;
	bool running;
	uint64_t tx_dropped;
	uint16_t vlan; /* 0 unless it is an 802.1Q device with its parent in this namespace */
	uint8_t egress_pcp[VLAN_PRIORITIES];
};

void interface_parse(const struct nlmsghdr *message, struct interface *interface);
int interface_query(uint32_t ifindex, struct interface *interface);
/* Until it is running, for at most 15 s. */
int interface_wait_until_running(uint32_t ifindex);

/*
 * Virtual links hand over whole GSO buffers, which only generic XDP takes. Native XDP on a veth
 * also turns the peer's segmentation offload off, for all its traffic.
 */
bool interface_suits_generic_xdp(const struct interface *interface);

/* Whether it is named as a port or the hub of some device is. */
bool interface_is_internal(const char *name);

/* The NICs that receive for it: a bond's members, or the virtual function behind hv_netvsc. */
struct members {
	unsigned int count;
	struct interface of[MOST_MEMBERS];
};

int interface_list_members(const struct interface *interface, struct members *members);

/* The largest RDMA MTU that fits. */
static inline uint32_t active_mtu(uint32_t interface_mtu)
{
	uint32_t mtu = XROCE_MAX_MTU;

	while (mtu > XROCE_MIN_MTU && mtu + XROCE_MTU_OVERHEAD > interface_mtu)
		mtu /= 2;
	return mtu;
}
