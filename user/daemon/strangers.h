/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Other users, at a device that serves only its owner. See protocol/pass.h. */
#pragma once

#include "daemon/core/connection.h"

/* Root is none. */
bool is_stranger(const struct connection *connection);

bool strangers_may_have_pass(void);
bool stranger_has_pass(const struct xroce_request *request);

/* Returns EPERM. */
int refuse_stranger(struct xroce_reply *reply);
