/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What processes ask of the connection manager. Any field may be a lie. */
#pragma once

#include "daemon/cm/id.h"

void cm_client_execute(struct cm_client *client, const struct xroce_cm_command *command);
