/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making and ending a process's ids, and sending it events. Errors are positive errno values. */
#pragma once

#include "daemon/cm/id.h"

/* EDQUOT or ENOMEM. */
int cm_id_create(struct cm_client *client, struct cm_id **id);
void cm_id_destroy(struct cm_id *id);
void cm_id_leave_backlog(struct cm_id *id);
struct cm_id *cm_id_find(struct cm_client *client, uint32_t handle);
/* Never blocks, and never closes the client from under its caller. id is NULL for a reply. */
void cm_client_post(struct cm_client *client, struct cm_id *id, const struct xroce_cm_event *event);
/* The same, but the event is dropped if the process has many unread. */
void cm_client_post_if_room(struct cm_client *client, const struct xroce_cm_event *event);
void cm_client_close(struct cm_client *client);
