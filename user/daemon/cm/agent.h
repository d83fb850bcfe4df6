/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each device's connection manager, and the GIDs that it answers for. */
#pragma once

#include "cm/address.h"
#include "cm/cm.h"
#include "daemon/cm/daemon.h"
#include "daemon/core/loop.h"

enum {
	CM_HOP_LIMIT = 64
};

/* One device's connection manager. */
struct cm_agent {
	const struct xroce_device_info *info;
	struct cm manager;
	struct table bindings; /* of service ports */
	struct list clients;
	struct loop_source timer;
	bool awaits_clients; /* that a fault rule has dismissed */
};

extern const struct cm_daemon *cm_daemon;
extern struct cm_agent *cm_agents;
extern unsigned int cm_agent_count; /* 0 once the service has stopped */

/* A private network's are its hosts' GIDs. Elsewhere they stand for the whole host. */
static inline bool cm_is_loopback(const struct cm_agent *agent, const uint8_t *gid)
{
	return !agent->info->network.hosts && address_is_loopback(gid);
}

/* The index of the GID that a peer talks to, or -1. */
int cm_gid_of_peer(const struct cm_agent *agent, const struct cm_peer *peer);
/* The index of the RoCEv2 GID with this address, or -1. */
int cm_gid_of_address(const struct cm_agent *agent, const struct xroce_cm_address *address);
/* As an enum ibv_mtu. */
uint8_t cm_mtu_of_gid(const struct cm_agent *agent, int gid_index);
