/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's client. None of these may be called with the device locked. */
#pragma once

#include "verbs/device.h"

int session_open(struct device *device);
void session_close(struct device *device);
/* In a forked child: lets go of what is shared with the parent. */
void session_disown(struct device *device);

/* Logs the reason for an error. */
int session_call(struct device *device, struct xroce_request *request, struct xroce_reply *reply);

/* Makes the port, unless there is one. */
int session_open_port(struct device *device);

/* Fetches the device's description, from a new daemon if the last died. False while there is none.
 */
bool session_refresh(struct device *device);

/* Checks an address vector and finds its route, waiting for the neighbour to answer. */
int session_resolve(struct device *device, const struct ibv_ah_attr *vector,
		    struct xroce_route *route);
