/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/quota.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/table.h"
#include "daemon/connection.h"

struct user {
	struct table_entry entry;
	uint64_t used[QUOTA_KINDS];
};

static const struct {
	const char *name;
	uint64_t limit;
} quotas[QUOTA_KINDS] = {
	[QUOTA_CONNECTIONS] = { "connections to the daemon", 1024 },
	[QUOTA_PORTS] = { "ports", 256 },
	[QUOTA_LOCKED_BYTES] = { "bytes of locked memory", UINT64_C(4) << 30 },
	[QUOTA_QPNS] = { "QP numbers", 65536 },
	[QUOTA_GROUPS] = { "multicast memberships", 1024 },
	[QUOTA_CM_IDS] = { "connection ids", 24576 },
	[QUOTA_REPORTS] = { "reports in progress", 8 },
};

static struct table users;

static uint64_t limit_of(enum quota kind)
{
	if (kind != QUOTA_LOCKED_BYTES)
		return quotas[kind].limit;
	return MIN(quotas[kind].limit, (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 4);
}

static struct user *find_user(uid_t uid)
{
	return (struct user *)table_find(&users, uid);
}

static bool charge(uid_t uid, enum quota kind, uint64_t amount)
{
	struct user *user = find_user(uid);

	if (!user) {
		user = calloc(1, sizeof(*user));
		if (!user || table_insert(&users, &user->entry, uid)) {
			free(user);
			return false;
		}
	}
	user->used[kind] += amount;
	return true;
}

bool quota_take(uid_t uid, enum quota kind, uint64_t amount)
{
	const struct user *user = find_user(uid);

	if (uid && (user ? user->used[kind] : 0) + amount > limit_of(kind))
		return false;
	return charge(uid, kind, amount);
}

void quota_adopt(uid_t uid, enum quota kind, uint64_t amount)
{
	charge(uid, kind, amount);
}

void quota_give(uid_t uid, enum quota kind, uint64_t amount)
{
	static const uint64_t nothing[QUOTA_KINDS];
	struct user *user = find_user(uid);

	if (!user)
		return;
	user->used[kind] -= MIN(amount, user->used[kind]);
	if (!memcmp(user->used, nothing, sizeof(nothing))) {
		table_remove(&users, &user->entry);
		free(user);
	}
}

int quota_refuse(struct xroce_reply *reply, enum quota kind)
{
	return refuse(reply, EDQUOT,
		      "a user's quota is %" PRIu64 " %s; end some of your programs and try again",
		      limit_of(kind), quotas[kind].name);
}
