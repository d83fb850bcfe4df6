/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Other users, at a device that serves only its owner. See protocol/pass.h. */
#pragma once

#include "daemon/core/connection.h"

/* Root does not count as one. */
bool is_other_user(const struct connection *connection);

bool other_users_may_have_pass(void);
bool other_user_has_pass(const struct xroce_request *request);

/* Returns EPERM. */
int refuse_other_user(struct xroce_reply *reply);
