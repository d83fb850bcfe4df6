/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who called sudo. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"

/* False unless this is root, on behalf of another user. */
static inline bool sudo_caller(uid_t *uid, gid_t *gid)
{
	const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");

	if (geteuid() || !user || !group)
		return false;
	*uid = strtoul(user, NULL, 10);
	*gid = strtoul(group, NULL, 10);
	return *uid;
}
