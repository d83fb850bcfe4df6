/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The automatic device's connections, for its next daemon. */
#pragma once

#include "daemon/cm/id.h"

int ledger_start(void);
void ledger_stop(void);
/* Enters the id's connection, if it has come so far that the peer would wait for a DREQ. */
void ledger_note(const struct cm_id *id);
void ledger_note_release(const struct cm_connection *connection);
void ledger_forget(void *context, const struct cm_connection *connection);
