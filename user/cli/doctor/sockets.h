/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a device on UDP sockets needs, which is little. */
#pragma once

#include "cli/doctor/target.h"

void check_sockets(const struct doctor_target *target);
