/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each user holds, so that none can use up what the others need. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

enum quota {
	QUOTA_CONNECTIONS,
	QUOTA_PORTS,
	QUOTA_LOCKED_BYTES,
	QUOTA_QPNS,
	QUOTA_GROUPS,
	QUOTA_CM_IDS,
	QUOTA_REPORTS,
	QUOTA_KINDS,
};

/* False when the user would then hold too much. Root has no quota. */
bool quota_take(uid_t uid, enum quota kind, uint64_t amount);
void quota_give(uid_t uid, enum quota kind, uint64_t amount);

uint64_t quota_limit(enum quota kind);
/* What it counts, in the plural, for messages. */
const char *quota_name(enum quota kind);
