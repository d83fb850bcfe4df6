/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the daemon and its connection manager offer each other. A daemon serves one device. */
#pragma once

#include "daemon/connection.h"
#include "daemon/loop.h"
#include "daemon/quota.h"
#include "daemon/resolve.h"
#include "link/link.h"

struct cm_id_list;
struct json_object;

/* Always current. */
extern const struct xroce_device_info *const device_info;

/* Through the egress map of a VLAN GID's device. Any other GID keeps the priority. */
uint8_t gid_priority_to_sl(uint32_t gid_index, uint8_t priority);

/* Whether a process of this user holds the QP number. */
bool qpn_belongs_to(uint32_t qpn, uid_t uid);

/* Adds a counter, with its help text, to the device's in a report. */
void report_counter(struct json_object *report, const char *name, const char *help, uint64_t value);

/*
 * The link is on the daemon's port, which gets what is sent to QP 1. The daemon opens, configures
 * and closes it; the connection manager watches its socket, receives, sends and flushes. With
 * adopted, this daemon follows one that died, whose clients may still be running.
 */
int cm_service_start(struct link *link, bool adopted);
/* Disconnects every peer, flushes the link and closes every connection. */
void cm_service_stop(void);
/* Takes over a connection whose XROCE_OP_OPEN_CM has been answered. */
void cm_service_accept(struct connection *connection);
/* device_info has changed, and the link knows. */
void cm_service_device_changed(void);
/* Calls report_counter(). */
void cm_service_report(struct json_object *report);
/* A copy, to be freed, of the ids that the user may see: all, for root. NULL without memory. */
struct cm_id_list *cm_service_list_ids(uid_t uid);
/* For any thread. NULL past the end. */
struct json_object *cm_id_list_describe(const struct cm_id_list *list, size_t index);
