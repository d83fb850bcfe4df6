/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What XDP needs from the kernel, found by its version and by trying it. */
#pragma once

#include "cli/doctor/target.h"

/* False if XDP cannot run on this host. */
bool check_kernel_for_xdp(const struct doctor_target *target);
