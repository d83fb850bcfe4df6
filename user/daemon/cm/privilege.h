/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who may bind a service port below 1024. */
#pragma once

#include "daemon/cm/id.h"

/* 0 if the client may bind this service port. Otherwise EACCES, with where it can prove that. */
int privilege_check(struct cm_client *client, uint16_t port, struct xroce_cm_address *challenge);
