/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The route to a peer, and whether the largest packets get there. */
#pragma once

#include "cli/doctor/target.h"

/* True if the peer has answered RoCE. */
bool check_peer(const struct doctor_target *target, const char *name);
