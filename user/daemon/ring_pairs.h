/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory that pairs of processes share. The daemon makes it, hands it over and counts it. */
#pragma once

#include "daemon/port.h"

struct session;

/* The session has its port, and can be told of ring pairs until that is closed. */
void ring_pairs_attach(const struct session *session);
void ring_pairs_close_all(const struct port *port);
/* Once a dead daemon's ports have been adopted. */
void ring_pairs_adopt(void);

/* XROCE_OP_LOOK_UP and XROCE_OP_TAKE_RING_PAIR. The descriptor is the caller's to close. */
int ring_pair_look_up(const struct port *port, const struct xroce_lookup *wanted,
		      struct xroce_reply *reply);
int ring_pair_take(const struct port *port, uint32_t peer, struct xroce_reply *reply, int *fd);
