/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's own resource limits, which it inherits from whoever starts it. */
#pragma once

#include "daemon/core/connection.h"

/* Raises its soft limits as far as it may, and has a file that grows too large give EFBIG. */
void resources_raise_limits(void);

/* False when a further client would leave too few for questions, and for the other clients. */
bool resources_have_spare_descriptors(void);

/* Refuses with "the daemon could not STEP". If one of its limits is why, that is EUSERS. */
int refuse_failed_step(struct xroce_reply *reply, int error, const char *step);
