/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reading a process's userfaultfd while its own reader is stopped. See xroce/unmaps.h. */
#pragma once

#include "daemon/session.h"

/* XROCE_OP_READ_UNMAPS. It takes the userfaultfd off the list, unless it fills in a refusal. */
void unmaps_start(struct fd_list *fds, struct xroce_reply *refusal);
void unmaps_stop(struct session *session);
