/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The one daemon that reads the userfaultfd while the process stops. Callers serialize calls. */
#pragma once

#include "runtime/device.h"

/* Hands the descriptor to the device's daemon, unless another device's has it. It never waits. */
void backlog_entrust(struct device *device, int userfault,
		     void (*take)(const struct uffd_msg *event));
/* Whether one has been asked. */
bool backlog_is_entrusted(void);
/* Takes the backlog from this device, or from any if NULL. Returns whether it had it. */
bool backlog_withdraw(const struct device *device);
