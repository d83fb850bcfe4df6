/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device's control thread, which follows the daemon: its news, its death and its successor. */
#pragma once

#include "runtime/device.h"

int control_start(struct device *device);
/* In a forked child it only closes the descriptor. */
void control_stop(struct device *device);

/* For that thread alone. A further lane that has a port and has never been used, or NULL. */
struct lane_session *control_open_lane(struct device *device);
/* For any other thread, with no lock. Has that one try for such a lane, and waits until it has. */
void control_ask_for_lane(struct device *device);
