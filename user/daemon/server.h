/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's sockets and their clients. */
#pragma once

#include "base/util.h"

/* Takes over a served device's listening, non-blocking socket, in the place of any earlier one. */
void server_listen(unsigned int index, int fd);

/* Serves a connected, non-blocking socket. */
void server_add(unsigned int index, int fd);

bool server_has_clients(void);
/* Whether its owner has asked for XROCE_OP_STOP. */
bool server_is_asked_to_stop(void);
/* Takes no more connections, and waits a moment for the sessions to hear that the device is gone.
 */
void server_wind_down(void);
/* Answers those who asked for the stop. */
void server_confirm_stop(void);
