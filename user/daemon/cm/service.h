/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The connection manager's service, as the rest of the daemon sees it. */
#pragma once

#include "daemon/core/connection.h"
#include "link/link.h"
#include "wire/echo.h"

struct cm_id_list;
struct json_object;

/* All that the service knows of its daemon. */
struct cm_daemon {
	/* As in daemon/resolve.h, daemon/gids.h and daemon/qpn.h. */
	int (*resolve_source)(const struct xroce_device_info *info, const uint8_t *dgid,
			      uint32_t scope, uint32_t *sgid_index);
	int (*resolve_route)(const struct xroce_device_info *info, uint32_t sgid_index,
			     const uint8_t *dgid, struct xroce_route *route);
	uint32_t (*gid_active_mtu)(const struct xroce_device_info *info, uint32_t gid_index);
	uint8_t (*gid_priority_to_sl)(const struct xroce_device_info *info, uint32_t gid_index,
				      uint8_t priority);
	bool (*qpn_belongs_to)(uint32_t qpn, uid_t uid);
	bool (*process_has_port)(uint64_t process);
	/* Memory that the automatic device's next daemon gets too. NULL with errno set. */
	void *(*map_ledger)(size_t size);
	/* It shares QP 1 with the tests of paths. */
	void (*echo_answered)(const struct echo *echo);
};

/*
 * The link is on the daemon's port, which gets what is sent to QP 1. The daemon opens, configures
 * and closes it; the connection manager watches its socket, receives, sends and flushes. With
 * adopted, this daemon follows one that died, whose clients may still be running. The devices stay
 * current, and other calls name one by its index.
 */
int cm_service_start(const struct cm_daemon *daemon, const struct xroce_device_info *devices,
		     unsigned int count, struct link *link, bool adopted);
/* Disconnects every peer, flushes the link and closes every connection. */
void cm_service_stop(void);
/* Flushes the link, and looks after whatever that leaves in it. */
void cm_service_flush(void);
/* Adds an echo of this many bytes to the link's batch. */
void cm_service_send_echo(const struct xroce_route *route, const struct echo *echo, uint32_t size);
/* Takes over a connection whose XROCE_OP_OPEN_CM has been answered. */
void cm_service_accept(struct connection *connection);
/* The devices' info has changed, and the link knows. */
void cm_service_device_changed(void);
/* Calls add() for each of its counters. */
void cm_service_report(unsigned int index, struct json_object *report,
		       void (*add)(struct json_object *report, const char *name, const char *help,
				   uint64_t value));
/* A copy, to be freed, of the ids that the user may see: all, for root. NULL without memory. */
struct cm_id_list *cm_service_list_ids(unsigned int index, uid_t uid);
/* For any thread. NULL past the end. */
struct json_object *cm_id_list_describe(const struct cm_id_list *list, size_t index);
