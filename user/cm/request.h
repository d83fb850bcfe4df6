/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What becomes of a REQ or a SIDR_REQ. */
#pragma once

#include "cm/arrival.h"

enum outcome cm_on_request(const struct arrival *in);
/* Admits or refuses a deferred request. */
void cm_end_deferral(struct cm *cm, struct cm_connection *connection, uint64_t now);
