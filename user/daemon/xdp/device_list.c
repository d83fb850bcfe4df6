/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/device_list.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/log.h"
#include "daemon/xdp/programs.h"
#include "daemon/state.h"
#include "host/sudo.h"

#define SUFFIX ".state"

#define for_each_slot(slot, list)                        \
	for (const struct listing *slot = (list)->slots; \
	     (slot) < (list)->slots + PROTOCOL_MAX_DEVICES; (slot)++)

static void read_listing(struct listing *listing, const char *path)
{
	struct saved_state state;
	/* Every version starts its state alike. */
	const ssize_t size = offsetof(struct saved_state, ifindex) + sizeof(state.ifindex);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return;
	if (read(fd, &state, size) == size && state.ifindex) {
		listing->ifindex = state.ifindex;
		memcpy(listing->version, state.version, sizeof(state.version) - 1);
		memcpy(listing->name, state.name, sizeof(state.name) - 1);
		memcpy(listing->ifname, state.ifname, sizeof(state.ifname) - 1);
		listing->live = flock(fd, LOCK_SH | LOCK_NB);
	}
	close(fd);
}

void device_list_read(struct device_list *list)
{
	memset(list, 0, sizeof(*list));
	for (unsigned int number = 0; number < PROTOCOL_MAX_DEVICES; number++) {
		struct listing *slot = &list->slots[number];

		snprintf(slot->default_name, sizeof(slot->default_name), "xroce%u", number);
		if (!protocol_path(slot->path, slot->default_name, SUFFIX))
			read_listing(slot, slot->path);
	}
}

const struct listing *device_list_find(const struct device_list *list, const char *name)
{
	uint32_t ifindex = if_nametoindex(name);

	for_each_slot(slot, list)
	{
		bool named = !strcasecmp(slot->name, name) || !strcmp(slot->ifname, name);

		if (slot->ifindex && (ifindex ? slot->ifindex == ifindex : named))
			return slot;
	}
	return NULL;
}

/* A place and its name are free again once both the daemon and the interface have gone. */
static bool is_taken(const struct listing *slot)
{
	char ifname[IF_NAMESIZE];

	return slot->live || (slot->ifindex && if_indextoname(slot->ifindex, ifname));
}

const struct listing *device_list_name_holder(const struct device_list *list, const char *name)
{
	for_each_slot(slot, list) if (!strcasecmp(slot->name, name) && is_taken(slot)) return slot;
	return NULL;
}

bool device_list_name_is_callers(const char *name)
{
	char callers[XROCE_NAME_SIZE];
	uid_t uid = geteuid();
	gid_t gid;

	sudo_caller(&uid, &gid);
	return protocol_find_user_device(uid, callers) && !strcasecmp(callers, name);
}

static bool name_is_free(const struct device_list *list, const char *name)
{
	return !device_list_name_holder(list, name) && !device_list_name_is_callers(name);
}

const struct listing *device_list_free_slot(const struct device_list *list, const char *name)
{
	/* The ports of a device that asks to be xroce3 should start so too. */
	for_each_slot(slot, list) if (name && !strcasecmp(slot->default_name, name) &&
				      !is_taken(slot)) return slot;
	for_each_slot(slot, list) if (!is_taken(slot) &&
				      (name || name_is_free(list, slot->default_name))) return slot;
	return NULL;
}

/* No file tells of such a daemon, but its tc egress program is attached. */
static bool has_unlisted_daemon(const struct device_list *list, uint32_t ifindex)
{
	for_each_slot(slot, list) if (slot->ifindex == ifindex && slot->live) return false;
	return programs_egress_is_attached(ifindex);
}

static bool any_unlisted_daemon(const struct device_list *list)
{
	struct if_nameindex *interfaces = if_nameindex();
	bool any = false;

	if (!interfaces)
		return false;
	for (const struct if_nameindex *each = interfaces; each->if_index && !any; each++)
		any = has_unlisted_daemon(list, each->if_index);
	if_freenameindex(interfaces);
	return any;
}

int device_list_await_unlisted(const char *name)
{
	uint64_t deadline = clock_now() + 4 * UPKEEP_INTERVAL;
	uint32_t ifindex = if_nametoindex(name);
	struct device_list list;

	device_list_read(&list);
	while (any_unlisted_daemon(&list) && clock_now() < deadline) {
		usleep(10000);
		device_list_read(&list);
	}
	if (!ifindex || !has_unlisted_daemon(&list, ifindex))
		return 0;
	return log_error(
		EBUSY,
		"%s already has a daemon, but " XROCE_RUN_DIR " has none of its files.\n"
		"       It is stopped, or in another container. `pgrep -a xroced` lists the daemons.",
		name);
}
