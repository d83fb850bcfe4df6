/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/cm/agent.h"

#include <strings.h>

const struct cm_daemon *cm_daemon;
struct cm_agent *cm_agents;
unsigned int cm_agent_count;

int cm_gid_of_peer(const struct cm_agent *agent, const struct cm_peer *peer)
{
	uint8_t type = peer->roce_v1 ? XROCE_GID_ROCE_V1 : XROCE_GID_ROCE_V2;

	for (int i = 0; i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &agent->info->gids[i];

		if (gid->type == type && gid->vlan == peer->vlan &&
		    address_equals(gid->raw, peer->local_gid))
			return i;
	}
	return -1;
}

int cm_gid_of_address(const struct cm_agent *agent, const struct xroce_cm_address *address)
{
	bool scoped = address->scope && gid_is_link_local(address->gid);

	for (int i = 0; i < XROCE_MAX_GIDS; i++) {
		const struct xroce_gid *gid = &agent->info->gids[i];

		if (gid->type == XROCE_GID_ROCE_V2 && address_equals(gid->raw, address->gid) &&
		    (!scoped || gid->ifindex == address->scope))
			return i;
	}
	return -1;
}

uint8_t cm_mtu_of_gid(const struct cm_agent *agent, int gid_index)
{
	return ffs(cm_daemon->gid_active_mtu(agent->info, gid_index) / XROCE_MIN_MTU);
}
