/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The connection manager's service: its start, its end, and its clients' turns. */
#pragma once

#include "daemon/cm/daemon.h"
#include "daemon/core/connection.h"
#include "link/link.h"

/*
 * The link is on the daemon's port, which gets what is sent to QP 1. The daemon opens, configures
 * and closes it; the connection manager waits on its socket, receives, sends and flushes. With
 * adopted, this daemon follows one that died, whose clients may still be running. The devices stay
 * current, and other calls name one by its index.
 */
int cm_service_start(const struct cm_daemon *daemon, const struct xroce_device_info *devices,
		     unsigned int count, struct link *link, bool adopted);
/* Disconnects every peer, flushes the link and closes every connection. */
void cm_service_stop(void);
/* Takes over a connection whose XROCE_OP_OPEN_CM has been answered. */
void cm_service_accept(struct connection *connection);
/* The devices' info has changed, and the link knows. */
void cm_service_device_changed(void);
