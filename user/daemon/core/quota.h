/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each user holds, so that none can use up what the others need. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

enum quota {
	QUOTA_CONNECTIONS,
	QUOTA_PORTS,
	QUOTA_LOCKED_MIB,
	QUOTA_QPNS,
	QUOTA_GROUPS,
	QUOTA_CM_IDS,
	QUOTA_REPORTS,
	QUOTA_RING_PAIRS,
	QUOTA_KINDS,
};

/*
 * Takes NAME=NUMBER[,...] from the command line. Anything else is a usage error, and so is less
 * than one process needs. port_mib is what its port locks.
 */
void quota_parse(const char *settings, uint64_t port_mib);

/* Leaves only a quota that the command line has set. */
void quota_lift_default(enum quota kind);

/* False when the user would then hold too much. Root has no quota, but for one of 0. */
bool quota_take(uid_t uid, enum quota kind, uint64_t amount);
void quota_give(uid_t uid, enum quota kind, uint64_t amount);

bool quota_is_half_free(uid_t uid, enum quota kind);

/* For what an earlier daemon granted: it is counted even beyond the limit. */
void quota_adopt(uid_t uid, enum quota kind, uint64_t amount);

struct xroce_reply;

/* Says which quota is used up, and returns EDQUOT. */
int quota_refuse(struct xroce_reply *reply, enum quota kind);
