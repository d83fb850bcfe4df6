/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Routes and neighbours, from the kernel's tables. Neither call waits for the network. */
#pragma once

#include "base/gid.h"
#include "xroce/device.h"

/*
 * Picks the RoCEv2 GID to reach dgid from. scope is a link-local dgid's interface, or 0.
 * ENETUNREACH: there is no route. ENODEV: the route leaves through another interface.
 */
int resolve_source(const uint8_t *dgid, uint32_t scope, uint32_t *sgid_index);

/*
 * EAGAIN while the neighbour is being asked for: call again, at least every 100 ms. Then
 * EHOSTUNREACH if it never answered. ENETUNREACH: there is no route. EINVAL: there is no such
 * GID, or it is of another family.
 */
int resolve_route(uint32_t sgid_index, const uint8_t *dgid, struct xroce_route *route);

struct next_hop {
	uint32_t ifindex;
	bool through_gateway;
	uint8_t gid[GID_SIZE];
	uint8_t source[GID_SIZE];
};

/* Needs no device. sgid may be NULL, and ifindex 0. Returns 0 or ENETUNREACH. */
int find_next_hop(const uint8_t *sgid, const uint8_t *dgid, uint32_t ifindex, uint32_t flags,
		  struct next_hop *hop);
