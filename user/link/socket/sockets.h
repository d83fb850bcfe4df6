/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's half of the link: it makes these sockets, and a client then drives them. */
#pragma once

#include "base/util.h"

enum {
	SOCKET_HOP_LIMIT = 64, /* unless a message says otherwise */
	SOCKET_BUFFER = 4 << 20, /* asked for; net.core.rmem_max and wmem_max cap it */
};

/* No other interface reaches the sockets that are made from here on. */
void udp_sockets_stay_on_loopback(void);

/* All take IPv4 and IPv6 on every address, and return 0 or an errno value. */

/*
 * The first of a group of receiving sockets, which never joins another's group: EADDRINUSE. With
 * *udp_port 0 it takes any port.
 */
int udp_socket_found_group(int *fd, uint32_t *udp_port);
/* Its place in the group is the next, for as long as none of the others is closed. */
int udp_socket_join_group(int *fd, uint32_t udp_port);
/* Whether it gets the datagrams of the multicast groups that the host has joined. */
void udp_socket_hear_multicast(int fd, bool hears);

/* On a random port of the range that RoCEv2 suggests. */
int udp_socket_create_sender(int *fd);
