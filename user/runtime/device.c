/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/device.h"

void device_enter(struct device *device)
{
	lock_take(&device->lock);
	lane_enter(&device->lane);
}

void device_leave(struct device *device)
{
	lane_leave(&device->lane);
	lock_release(&device->lock);
}

struct lane *device_choose_lane(struct device *device)
{
	return &device->lane;
}

void device_update(struct device *device, const struct xroce_device_info *info)
{
	struct xroce_device_info before = device->info;
	struct pump *pump = &device->lane.pump;

	if (before.removed)
		return;
	device_enter(device);
	device->info = *info;
	if (pump->link)
		pump_configure(pump, info);
	device->owner->changed(device, &before);
	device_leave(device);
}
