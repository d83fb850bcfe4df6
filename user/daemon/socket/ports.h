/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A port on sockets: one of the receiving sockets that share the device's UDP port, and a sending
 * one. Closing a receiving socket would renumber the others, so each stays open for its slot's
 * next port.
 */
#pragma once

#include "daemon/backend.h"

extern const struct port_ops socket_port_ops;

/* Binds RoCE's UDP port, or if that is taken, any. */
int socket_ports_start(void);
void socket_ports_stop(void);
/* Closes the adopted ports whose processes have ended. */
void socket_ports_forget_gone(void);
uint32_t socket_ports_udp_port(void);

int socket_ports_set_group(const uint8_t *gid, const struct xroce_group *members,
			   const struct port *port);
int socket_ports_start_capture(struct fd_list *fds);
void socket_ports_stop_capture(void);
