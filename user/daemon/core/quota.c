/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/core/quota.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/table.h"
#include "cmdline/command.h"
#include "cmdline/text.h"
#include "daemon/core/refusal.h"

enum {
	/* Its session and its rdma_cm's, and two that looked for devices and are being closed. */
	CONNECTIONS_OF_A_PROCESS = 4
};

/* As a limit: one for each 4 MiB of the host's. */
#define BY_MEMORY UINT64_MAX

struct user {
	struct table_entry entry;
	uint64_t used[QUOTA_KINDS];
};

static struct {
	const char *key, *name;
	uint64_t limit;
} quotas[QUOTA_KINDS] = {
	[QUOTA_CONNECTIONS] = { "connections", "connections to the daemon", 1024 },
	[QUOTA_PORTS] = { "ports", "ports", 256 },
	[QUOTA_LOCKED_MIB] = { "memory", "MiB of locked memory", BY_MEMORY },
	[QUOTA_QPNS] = { "qpns", "QP numbers", 65536 },
	[QUOTA_GROUPS] = { "groups", "multicast memberships", 1024 },
	[QUOTA_CM_IDS] = { "cm-ids", "connection ids", 24576 },
	[QUOTA_REPORTS] = { "reports", "reports in progress", 8 },
	[QUOTA_RING_PAIRS] = { "channels", "channels in shared memory", BY_MEMORY },
};

static bool is_chosen[QUOTA_KINDS];
static struct table users;

static uint64_t least_for_a_process(enum quota kind, uint64_t port_mib)
{
	if (kind == QUOTA_LOCKED_MIB)
		return port_mib;
	if (kind == QUOTA_RING_PAIRS)
		return 0;
	return kind == QUOTA_CONNECTIONS ? CONNECTIONS_OF_A_PROCESS : 1;
}

static void parse_one(char *setting, uint64_t port_mib)
{
	const char *keys[QUOTA_KINDS];
	const char *key = strsep(&setting, "=");

	for (int kind = 0; kind < QUOTA_KINDS; kind++)
		keys[kind] = quotas[kind].key;

	enum quota kind = choose("quota", key, keys, QUOTA_KINDS);

	if (!setting)
		usage_error("--quota takes NAME=N, such as %s=100.", keys[kind]);

	uint64_t least = least_for_a_process(kind, port_mib);
	uint64_t limit = parse_number(text_format("--quota %s", keys[kind]), setting, 0, INT64_MAX);

	if (limit < least)
		usage_error("no process fits into --quota %s=%" PRIu64 ". The least is %s=%" PRIu64
			    ".",
			    keys[kind], limit, keys[kind], least);
	quotas[kind].limit = limit;
	is_chosen[kind] = true;
}

void quota_parse(const char *settings, uint64_t port_mib)
{
	for (char *rest = trimmed(settings); rest;)
		parse_one(strsep(&rest, ","), port_mib);
}

void quota_lift_default(enum quota kind)
{
	if (!is_chosen[kind])
		quotas[kind].limit = INT64_MAX;
}

static uint64_t limit_of(enum quota kind)
{
	if (quotas[kind].limit == BY_MEMORY)
		quotas[kind].limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 4 >> 20;
	return quotas[kind].limit;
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

	/* Root has none, but can be kept off the memory link like anyone. */
	if ((uid || !limit_of(kind)) && (user ? user->used[kind] : 0) + amount > limit_of(kind))
		return false;
	return charge(uid, kind, amount);
}

bool quota_is_half_free(uid_t uid, enum quota kind)
{
	const struct user *user = find_user(uid);

	return !uid || !user || user->used[kind] < limit_of(kind) / 2;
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
		      "a user's quota is %" PRIu64 " %s; end some of your programs, or have root "
		      "raise it with `xroce up --quota %s=N`",
		      limit_of(kind), quotas[kind].name, quotas[kind].key);
}
