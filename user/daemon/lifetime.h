/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether anybody could still use the device. */
#pragma once

#include "base/util.h"

/* Takes over a pidfd. An automatic device lasts as long as that process. */
int lifetime_hold(int pidfd);

/* Whether a process that `xroce run` started is alive, if the device is automatic. */
bool lifetime_has_programs(void);

/* Ask each UPKEEP_INTERVAL. Where it cannot see enough of the host to tell, it says no. */
bool lifetime_is_over(bool has_clients);
