/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Frames carry MAC addresses that were looked up once. When the network changes under one of them,
 * the device gets a new route_edition, and its clients ask again.
 */
#pragma once

#include "host/route.h"

/* What an answer rested on. The hop's ifindex is 0 if no neighbour had a part in it. */
struct way {
	uint8_t dgid[GID_SIZE];
	struct {
		uint32_t ifindex;
		uint8_t gid[GID_SIZE]; /* zero if the peer is that interface itself */
		uint8_t mac[6]; /* zero if it did not answer */
	} hop;
};

int way_watch_start(void);
void way_watch_stop(void);

void way_watch_add(const struct way *way);
/* The device's own end has changed. */
void way_watch_doubt_all(void);
