/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a private network has in place of an interface, its addresses and its routes. */
#pragma once

#include "base/util.h"
#include "xroce/device.h"

/* Describes what its devices have in common. Prints what is wrong. */
int network_start(void);
/* Adds what is one device's own. */
void network_describe(struct xroce_device_info *info, struct xroce_position position);
int network_listen(void);

/* As resolve_source() and the backend's find_route(). */
int network_find_source(const struct xroce_device_info *info, const uint8_t *dgid,
			uint32_t *sgid_index);
int network_find_route(const struct xroce_gid *source, struct xroce_route *route);
