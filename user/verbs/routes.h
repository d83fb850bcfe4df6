/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Keeps the paths of QPs and address handles up to date as the network changes. */
#pragma once

#include "verbs/objects.h"

/* With the device locked, for a path that has just been made. */
void route_follow(struct device *device, struct followed_route *followed, uint32_t sgid_index,
		  const struct xroce_route *route);

/* As a device_owner's follow_routes(). A peer that cannot be reached keeps its old path. */
bool routes_renew(struct device *device);
