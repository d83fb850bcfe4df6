/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Multicast on XDP: the groups' map, and the veth pair where frames are copied for their members.
 */
#pragma once

#include "daemon/port.h"

/* Unless it exists. Generic mode needs it from the start, for the tc ingress program. */
int hub_make(void);
int hub_set_group(const uint8_t *gid, const struct xroce_group *members, const struct port *port);
void hub_adopt_groups(void);
void hub_delete(void);
