/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/served.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/device.h"
#include "daemon/socket/network.h"
#include "daemon/state.h"

struct xroce_device_info *served;
unsigned int served_count;

int served_start(void)
{
	served_count = MAX(device.network.hosts * device.network.rails, 1);
	served = calloc(served_count, sizeof(*served));
	return served ? 0 : ENOMEM;
}

/* As in Linux when an address goes and returns while QPs still hold its entry. */
static void move_gid(struct xroce_device_info *info)
{
	unsigned int from = info->moved_gid ?: 1, to = from + 1;

	while (to < xroce_gid_table_length(info) && info->gids[to].type)
		to++;
	if (!info->gids[from].type || to == xroce_gid_table_length(info))
		return;
	info->gids[to] = info->gids[from];
	info->gids[from] = (struct xroce_gid){ 0 };
	info->moved_gid = to;
}

static void apply_rules(struct xroce_device_info *info, struct saved_device *kept)
{
	for (uint32_t i = 0; i < info->fault_count; i++) {
		const struct xroce_fault_rule *rule = &info->faults[i];

		if (rule->phase != XROCE_FAULT_IN_FORCE ||
		    !xroce_position_set_has(&rule->devices, info->position))
			continue;
		info->is_forced_down |= rule->action == XROCE_FAULT_PORT_DOWN;
		info->is_unplugged |= rule->action == XROCE_FAULT_REMOVE && !device.removed;
		if (rule->action == XROCE_FAULT_GID_CHANGE)
			move_gid(info);
	}
	kept->gid_moves += info->moved_gid != kept->moved_gid;
	kept->moved_gid = info->moved_gid;
	info->gid_moves = kept->gid_moves;
	kept->forced_changes += info->is_forced_down != kept->forced_changes % 2;
	info->carrier_changes += kept->forced_changes;
	info->has_carrier &= !info->is_forced_down && !info->is_unplugged;
	info->removed |= info->is_unplugged;
}

void served_update(void)
{
	uint8_t rails = device.network.rails;

	for (unsigned int i = 0; i < served_count; i++) {
		served[i] = device;
		if (rails)
			network_describe(&served[i],
					 (struct xroce_position){ 1 + i / rails, i % rails });
		apply_rules(&served[i], &saved->devices[i]);
	}
}

const struct xroce_device_info *served_at(const uint8_t *gid)
{
	return &served[xroce_position_index(device.network,
					    xroce_position_of(device.network, gid))];
}
