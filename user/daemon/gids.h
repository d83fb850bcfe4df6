/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The GID table, from the addresses of the interface and its VLAN devices, or of all interfaces. */
#pragma once

#include "host/interface.h"
#include "xroce/device.h"

/*
 * Brings device.gids up to date. A GID whose address still exists keeps its index. second is the
 * address to give index 1 if that is free, or NULL.
 */
int gids_refresh(const struct interface *own, const uint8_t *second);

/* Of the device's interface, and of the others that have a GID beyond their link. */
uint32_t gids_least_mtu(void);

/* Through the egress map of a VLAN GID's device. Any other GID keeps the priority. */
uint8_t gid_priority_to_sl(uint32_t gid_index, uint8_t priority);

/* Whether it was one of those VLAN devices at the last refresh. */
bool gids_use_vlan_device(uint32_t ifindex);
