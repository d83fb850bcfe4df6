/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sends GSO buffers through the UDP socket in a port's namespace. */
#pragma once

#include "link/udp_message.h"

/* Returns how many of them the socket took, or -1 with errno if not the first. */
int gso_socket_send(int socket, const struct gso_buffer *buffers, unsigned int count,
		    struct udp_messages *out);
