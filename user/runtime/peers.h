/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The control thread's part in traffic within the host: all that takes the daemon, or memory. */
#pragma once

#include "runtime/device.h"

/*
 * Passes the link's lookup requests to the daemon, opens and closes ring pairs as the directory
 * says, and has the daemon check timeouts.
 */
void peers_tend(struct lane_session *lane_session);
