/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/xdp/members.h"

#include "daemon/log.h"
#include "daemon/state.h"
#include "host/ethtool.h"

static struct saved_member *find_saved(uint32_t ifindex)
{
	for (unsigned int i = 0; i < MOST_MEMBERS; i++)
		if (saved->members[i].ifindex == ifindex)
			return &saved->members[i];
	return NULL;
}

static void take(const struct interface *nic)
{
	struct saved_member *member = find_saved(nic->ifindex) ? NULL : find_saved(0);

	if (!member)
		return;
	/* All of them, until we know which went: this process may die in between. */
	*member = (struct saved_member){ nic->ifindex, ethtool_requested_features(nic->ifindex) };
	if (!ethtool_make_way_for_xdp(nic->ifindex))
		log_error(0, "%s always strips VLAN tags, so VLANs and priorities will not arrive",
			  nic->name);
	member->features_to_restore &= ~ethtool_requested_features(nic->ifindex);
}

static void restore_all_but(const struct members *kept)
{
	for (struct saved_member *member = saved->members; member < saved->members + MOST_MEMBERS;
	     member++) {
		bool stays = false;

		for (unsigned int i = 0; i < kept->count; i++)
			stays |= kept->of[i].ifindex == member->ifindex;
		if (stays || !member->ifindex)
			continue;
		ethtool_request_features(member->ifindex, member->features_to_restore);
		member->ifindex = 0;
	}
}

int members_follow(const struct interface *interface)
{
	struct members members;
	int error = interface_list_members(interface, &members);

	if (error)
		return error;
	restore_all_but(&members);
	for (unsigned int i = 0; i < members.count; i++)
		take(&members.of[i]);
	return 0;
}

void members_restore(void)
{
	restore_all_but(&(struct members){ 0 });
}

bool members_exist(void)
{
	for (unsigned int i = 0; i < MOST_MEMBERS; i++)
		if (saved->members[i].ifindex)
			return true;
	return false;
}
