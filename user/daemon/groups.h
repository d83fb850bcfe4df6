/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Multicast groups: which ports get their frames, and the host's membership on the network. */
#pragma once

#include "daemon/port.h"

int group_join(struct port *port, const uint8_t *gid, struct xroce_reply *reply);
int group_leave(struct port *port, const uint8_t *gid, struct xroce_reply *reply);
void groups_leave_all(struct port *port);

/* Keeps the memberships of adopted ports, and drops the rest. */
void groups_adopt(void);
/* Joins on VLAN devices that have come since. */
void groups_follow_device(void);
void groups_delete_hub(void);
