/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The slow part of making a port, which runs as a job. */
#pragma once

#include "daemon/port.h"

/*
 * Makes the veth pair and the sockets that port->record asks for, and fills in the rest of it. On
 * failure it names port->failed_step, and leaves what it made for the caller to delete.
 */
int port_build(struct port *port, int home_namespace);
