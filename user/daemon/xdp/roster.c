/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/roster.h"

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

#define for_each_place(place, roster)                        \
	for (const struct listing *place = (roster)->places; \
	     (place) < (roster)->places + PROTOCOL_MAX_DEVICES; (place)++)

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

void roster_read(struct roster *roster)
{
	memset(roster, 0, sizeof(*roster));
	for (unsigned int number = 0; number < PROTOCOL_MAX_DEVICES; number++) {
		struct listing *place = &roster->places[number];

		snprintf(place->default_name, sizeof(place->default_name), "xroce%u", number);
		if (!protocol_path(place->path, place->default_name, SUFFIX))
			read_listing(place, place->path);
	}
}

const struct listing *roster_find(const struct roster *roster, const char *name)
{
	uint32_t ifindex = if_nametoindex(name);

	for_each_place(place, roster)
	{
		bool named = !strcasecmp(place->name, name) || !strcmp(place->ifname, name);

		if (place->ifindex && (ifindex ? place->ifindex == ifindex : named))
			return place;
	}
	return NULL;
}

/* A place and its name are free again once both the daemon and the interface have gone. */
static bool is_taken(const struct listing *place)
{
	char ifname[IF_NAMESIZE];

	return place->live || (place->ifindex && if_indextoname(place->ifindex, ifname));
}

const struct listing *roster_name_holder(const struct roster *roster, const char *name)
{
	for_each_place(place,
		       roster) if (!strcasecmp(place->name, name) && is_taken(place)) return place;
	return NULL;
}

bool roster_name_is_callers(const char *name)
{
	char callers[XROCE_NAME_SIZE];
	uid_t uid = geteuid();
	gid_t gid;

	sudo_caller(&uid, &gid);
	return protocol_find_user_device(uid, callers) && !strcasecmp(callers, name);
}

static bool name_is_free(const struct roster *roster, const char *name)
{
	return !roster_name_holder(roster, name) && !roster_name_is_callers(name);
}

const struct listing *roster_free_place(const struct roster *roster, const char *name)
{
	/* The ports of a device that asks to be xroce3 should start so too. */
	for_each_place(place, roster) if (name && !strcasecmp(place->default_name, name) &&
					  !is_taken(place)) return place;
	for_each_place(place, roster) if (!is_taken(place) &&
					  (name ||
					   name_is_free(roster, place->default_name))) return place;
	return NULL;
}

/* No file tells of such a daemon, but its tc egress program is attached. */
static bool has_unlisted_daemon(const struct roster *roster, uint32_t ifindex)
{
	for_each_place(place, roster) if (place->ifindex == ifindex && place->live) return false;
	return programs_egress_is_attached(ifindex);
}

static bool any_unlisted_daemon(const struct roster *roster)
{
	struct if_nameindex *interfaces = if_nameindex();
	bool any = false;

	if (!interfaces)
		return false;
	for (const struct if_nameindex *each = interfaces; each->if_index && !any; each++)
		any = has_unlisted_daemon(roster, each->if_index);
	if_freenameindex(interfaces);
	return any;
}

int roster_await_unlisted(const char *name)
{
	uint64_t deadline = clock_now() + 4 * UPKEEP_INTERVAL;
	uint32_t ifindex = if_nametoindex(name);
	struct roster roster;

	roster_read(&roster);
	while (any_unlisted_daemon(&roster) && clock_now() < deadline) {
		usleep(10000);
		roster_read(&roster);
	}
	if (!ifindex || !has_unlisted_daemon(&roster, ifindex))
		return 0;
	return log_error(
		EBUSY,
		"%s already has a daemon, but " XROCE_RUN_DIR " has none of its files.\n"
		"       It is stopped, or in another container. `pgrep -a xroced` lists the daemons.",
		name);
}
