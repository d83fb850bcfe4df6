/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What XDP needs from the interface: its driver, its offloads, and a place for the program. */
#pragma once

#include "cli/doctor/target.h"

void check_interface_for_xdp(const struct doctor_target *target);
