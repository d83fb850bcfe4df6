/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The Ethernet header of a route, which on XDP is ours to write. */
#pragma once

#include "xroce/device.h"
#include "host/interface.h"

int xdp_find_route(const struct xroce_gid *source, struct xroce_route *route);

void next_hop_follow_interface(const struct interface *interface);
bool next_hop_is_over_virtual_link(void);
