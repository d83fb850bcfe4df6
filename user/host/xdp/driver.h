/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether a driver has native XDP, and what it asks in return. */
#pragma once

#include "host/interface.h"

/* From <linux/netdev.h>, which Debian 12 lacks. */
enum {
	NETDEV_XDP_ACT_REDIRECT = 2,
	NETDEV_XDP_ACT_RX_SG = 32,
};

enum {
	DRIVER_ADVICE_SIZE = 512
};

int driver_xdp_features(uint32_t ifindex, uint64_t *features);

/*
 * True if a setting that xroce leaves to the operator keeps the interface, or one of its members,
 * from native XDP. The advice is then whole sentences, with the commands.
 */
bool driver_advise(const struct interface *interface, char advice[DRIVER_ADVICE_SIZE]);
