/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The automatic device's connections, for its next daemon. */
#pragma once

#include "daemon/cm/id.h"

int saved_connections_start(void);
void saved_connections_stop(void);
/* Enters the id's connection, if it has come so far that the peer would wait for a DREQ. */
void saved_connections_note(const struct cm_id *id);
void saved_connections_note_release(const struct cm_connection *connection);
void saved_connections_forget(void *context, const struct cm_connection *connection);
