/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The device that `xroce run` makes when there is none. */
#pragma once

/* Sees to it that this process has a device for as long as it lives, or explains and exits. */
void automatic_provide_device(void);
