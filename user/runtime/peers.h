/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The control thread's part in the memory link: all that takes the daemon, or memory. */
#pragma once

#include "runtime/device.h"

/* Asks for the meetings that the link wishes, and opens and closes channels as the directory says.
 */
void peers_tend(struct seat *seat);
