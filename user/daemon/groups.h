/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Multicast groups: which ports get their frames, and the host's membership on the network. */
#pragma once

#include "daemon/port.h"

int group_join(struct port *port, const uint8_t *gid, struct xroce_reply *reply);
int group_leave(struct port *port, const uint8_t *gid, struct xroce_reply *reply);
void groups_leave_all(struct port *port);

/* Joins on the GIDs' interfaces that have come since. */
void groups_follow_device(void);

/* Keeps the memberships of adopted ports, and drops the rest. The second tells the backend. */
void group_adopt(const uint8_t *gid, const struct xroce_group *members);
void groups_publish(void);
