/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The route from one of a served device's GIDs to a peer. Neither call waits for the network. */
#pragma once

#include "base/gid.h"
#include "xroce/protocol.h"

/*
 * Picks the RoCEv2 GID to reach dgid from. scope is a link-local dgid's interface, or 0.
 * ENETUNREACH: there is no route. ENODEV: the route leaves through another interface.
 */
int resolve_source(const struct xroce_device_info *info, const uint8_t *dgid, uint32_t scope,
		   uint32_t *sgid_index);

/*
 * EAGAIN while the neighbour is being asked for: call again, at least every 100 ms. Then
 * EHOSTUNREACH if it never answered. ENETUNREACH: there is no route. EINVAL: there is no such
 * GID, or it is of another family. On sockets, EADDRINUSE: the device lacks the UDP port, and
 * EADDRNOTAVAIL: the host lacks the address.
 */
int resolve_route(const struct xroce_device_info *info, uint32_t sgid_index, const uint8_t *dgid,
		  struct xroce_route *route);
/* Refuses with the cause of that error, unless it is 0. */
void resolve_explain(const struct xroce_device_info *info, uint32_t sgid_index, int error,
		     struct xroce_reply *reply);
