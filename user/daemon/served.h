/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The devices as clients see them: one, or those of a private network. Each is the daemon's own
 * description with the device's addresses, and with what fault rules do to it. They share the
 * ports, QP numbers and ring pairs.
 */
#pragma once

#include "base/util.h"
#include "xroce/device.h"

/* By xroce_position_index(). */
extern struct xroce_device_info *served;
extern unsigned int served_count;

/* Returns 0 or ENOMEM. */
int served_start(void);
/* After any change to the daemon's description. */
void served_update(void);

/* The device that has this address, if any does. */
const struct xroce_device_info *served_at(const uint8_t *gid);
