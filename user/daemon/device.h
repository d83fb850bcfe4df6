/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The device's description, which follows the interface. */
#pragma once

#include "base/util.h"
#include "xroce/device.h"

/* Always current. Call device_announce() after changing it. */
extern struct xroce_device_info device;

struct device_listener {
	void (*changed)(void);
	/* Any interface but the device's own. An ifindex of 0 means that some may have gone. */
	void (*interface_gone)(uint32_t ifindex);
};

/* Sets device.removed when the interface goes away. */
int device_start(const struct device_listener *listener);
void device_stop(void);

void device_announce(void);
