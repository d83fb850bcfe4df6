/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernels that xroce runs on, and their faults; see docs/internals/security.md. */
#pragma once

#include "base/util.h"

enum kernel_fault {
	KERNEL_SHARES_SKB_CB,
	KERNEL_OVERRUNS_VETH_QUEUES,
	KERNEL_TRUSTS_FILL_RINGS,
	KERNEL_MISPLACES_MAC_HEADER,
};

/* The number of the upstream release that it is based on, as far as it tells. */
const char *kernel_release(void);

/* Going by that number, so a vendor's own backport is not seen. */
bool kernel_has(enum kernel_fault fault);
/* A sentence that names the commit, and the releases that have it. */
const char *kernel_fix(enum kernel_fault fault);

/* NULL, or the kernel's name and what is wrong with it. The text lasts until the next call. */
const char *kernel_obstacle(void);
const char *kernel_obstacle_to_xdp(void);
