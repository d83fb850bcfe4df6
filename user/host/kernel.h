/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel that xroce needs. */
#pragma once

#include <string.h>

#include "base/util.h"

#define OLDEST_KERNEL "6.6"

/* A format that takes the release. */
#define KERNEL_TOO_OLD "Linux %s, and xroce needs " OLDEST_KERNEL " or later."
#define KERNEL_ADVICE "Boot a newer kernel; Debian 12 has one in linux-image-6.12."

static inline bool kernel_is_too_old(const char *release)
{
	return strverscmp(release, OLDEST_KERNEL) < 0;
}
