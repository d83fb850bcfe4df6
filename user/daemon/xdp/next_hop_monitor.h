/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Frames carry MAC addresses that were looked up once. When the network changes under one of them,
 * the device gets a new route_edition, and its clients ask again.
 */
#pragma once

#include "host/route.h"

/* What an answer rested on. The hop's ifindex is 0 if no neighbour had a part in it. */
struct used_hop {
	uint8_t dgid[GID_SIZE];
	struct {
		uint32_t ifindex;
		uint8_t gid[GID_SIZE]; /* zero if the peer is that interface itself */
		uint8_t mac[6]; /* zero if it did not answer */
	} hop;
};

int next_hop_monitor_start(void);
void next_hop_monitor_stop(void);

void next_hop_monitor_add(const struct used_hop *used);
/* The device's own end has changed. */
void next_hop_monitor_invalidate_all(void);
