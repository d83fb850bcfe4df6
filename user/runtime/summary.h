/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Letting `xroce run --summary` read a session's counters, even after the process is killed. */
#pragma once

#include "base/util.h"

bool summary_is_wanted(void);
/* Returns a descriptor to keep for as long as the session, or -1. */
int summary_join(int stats_fd);
