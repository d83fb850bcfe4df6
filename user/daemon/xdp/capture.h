/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns the BPF programs' copying of frames on and off. */
#pragma once

#include "protocol/socket.h"

int xdp_capture_start(struct fd_list *fds);
void xdp_capture_stop(void);

/* Ends a capture that a dead daemon left on. */
void xdp_capture_forget(void);
