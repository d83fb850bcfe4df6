/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What fault rules on a device do to a process's objects. */
#pragma once

#include "verbs/objects.h"

/* With the device entered, when it has its new description. */
void failures_follow_device(struct device *device, const struct xroce_device_info *before);
