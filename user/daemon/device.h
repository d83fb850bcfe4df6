/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's own description, which follows the interface. Clients get daemon/served.h's. */
#pragma once

#include "host/interface.h"
#include "xroce/device.h"

/* Always current. Call device_announce() after changing it. */
extern struct xroce_device_info device;

/* Sets device.removed when the interface goes away. */
int device_start(void (*changed)(void));
void device_stop(void);

void device_announce(void);

/* For the backend's refresh(): takes all but the GIDs from the interface. */
void device_describe(const struct interface *interface);
/* For its claim(): the one that the options name. Prints what is wrong. */
int device_find_interface(struct interface *interface);
