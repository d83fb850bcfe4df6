/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The device that `xroce run` makes when there is none. */
#pragma once

#include "cli/device.h"

/* Sees to it that this process has a device for as long as it lives, or explains and exits. */
void automatic_provide_device(void);
/* Lets root's programs keep its socket device, which may be NULL. False if that has just ended. */
bool hand_down_pass(const struct device *own);
