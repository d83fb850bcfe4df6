/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The GID table, from the addresses of the interface and, unless automatic, its VLAN devices. */
#pragma once

#include "host/interface.h"
#include "xroce/device.h"

/*
 * Brings device.gids up to date. A GID whose address still exists keeps its index, but for GID 0
 * and an automatic device's GID 1. source is the address that the latter prefers, or NULL.
 */
int gids_refresh(const struct interface *own, const uint8_t *source);

/* The device's, or past the end of the table, that of the address's own interface. */
uint32_t gid_active_mtu(const struct xroce_device_info *info, uint32_t gid_index);

/* Through the egress map of a VLAN GID's device. Any other GID keeps the priority. */
uint8_t gid_priority_to_sl(const struct xroce_device_info *info, uint32_t gid_index,
			   uint8_t priority);

/* Whether it was one of those VLAN devices at the last refresh. */
bool gids_use_vlan_device(uint32_t ifindex);
