/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Programs refuse a port that is down, but the automatic device always works within its host. So
 * an outage of its interface shows only to those who had the device open when it began.
 */
#pragma once

#include <stdbool.h>

#include "base/util.h"
#include "xroce/device.h"

static inline bool outage_is_hidden(const struct xroce_device_info *info)
{
	return info->automatic && !info->has_carrier && !info->removed && !info->is_forced_down &&
	       info->ifindex != LOOPBACK_IFINDEX;
}

/* Describes the port as it will be once the carrier is back, so that makes no event. */
static inline void outage_hide(struct xroce_device_info *info)
{
	if (!outage_is_hidden(info))
		return;
	info->has_carrier = true;
	info->carrier_changes++;
}
