/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The interface: its carrier and MTU, and who else has a claim on it. */
#pragma once

#include "cli/doctor/target.h"

/* False if the interface is of no use at all. */
bool check_interface(const struct doctor_target *target);
