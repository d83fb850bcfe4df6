/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A port on XDP: a veth pair with an AF_XDP socket on its inner end. */
#pragma once

#include "daemon/backend.h"

extern const struct port_ops xdp_port_ops;

/* Also takes over a dead daemon's ports. */
int xdp_ports_start(void);
/* Deletes those instead. */
void ports_delete_saved(void);
/* As the backend's interface_gone(). */
void xdp_ports_forget_gone(uint32_t ifindex);
