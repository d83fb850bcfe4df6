/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The checks of xroce doctor. */
#pragma once

#include <net/if.h>

#include "cli/device.h"

enum severity {
	FINE,
	NOTE, /* xroce runs, but could run better, or the check could not be made */
	FAIL,
};

struct patient {
	char name[IF_NAMESIZE];
	const char *shown; /* the name, made printable */
	unsigned int ifindex;
	unsigned int mtu; /* the interface's */
	const struct device *device; /* NULL when it has none */
};

/* Prints a finding, folded to the line. What is not FINE goes on to say what to do. */
__attribute__((format(printf, 3, 4))) void finding(enum severity severity, const char *topic,
						   const char *format, ...);

/* The RDMA MTU that an interface's allows, or 0. */
static inline unsigned int active_mtu(unsigned int interface_mtu)
{
	unsigned int mtu = XROCE_MAX_MTU;

	while (mtu >= XROCE_MIN_MTU && mtu + XROCE_MTU_OVERHEAD > interface_mtu)
		mtu /= 2;
	return mtu < XROCE_MIN_MTU ? 0 : mtu;
}

void check_kernel(const struct patient *patient);
/* Fills in the MTU. False if the interface is of no use at all. */
bool check_interface(struct patient *patient);
void check_peer(const struct patient *patient, const char *name);
