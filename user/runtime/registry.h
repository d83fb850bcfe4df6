/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process's devices: one for each daemon, through fork() and exit(). */
#pragma once

#include "runtime/device.h"

/* NULL with errno on failure. */
struct device *registry_get(const char *name, const struct device_owner *owner);
void registry_put(struct device *device);
