/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns the BPF programs' copying of frames on and off. */
#pragma once

#include "protocol/socket.h"

/* The descriptors in fds stay the daemon's. */
int capture_start(struct xroce_reply *reply, struct fd_list *fds);
void capture_stop(void);

/* Ends a capture that a dead daemon left on. */
void capture_forget(void);
