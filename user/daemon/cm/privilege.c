/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The daemon names a random multicast address, and the process binds a UDP socket there, at a port
 * no higher than the one it wants. So the kernel checks CAP_NET_BIND_SERVICE over this network
 * namespace, and no process id is trusted.
 */
#include "daemon/cm/privilege.h"

#include <errno.h>
#include <stdlib.h>

#include "base/udp_sockets.h"

enum {
	FIRST_UNPRIVILEGED_NUMBER = 1024,
};

/* 225.0.0.0/8 is reserved, so no service is bound there. */
#define CHALLENGE_NETWORK (225U << 24)

/* From the kernel's table: a socket that the process passed would be one that it could lock. */
static bool meets_challenge(const struct udp_socket_entry *entry, void *context)
{
	const struct udp_socket_entry *highest = context;

	return entry->ipv4 == highest->ipv4 && entry->port <= highest->port;
}

int privilege_check(struct cm_client *client, uint16_t port, struct xroce_cm_address *challenge)
{
	struct udp_socket_entry asked = { client->challenge, .port = port };

	if (!port || port >= FIRST_UNPRIVILEGED_NUMBER)
		return 0;
	client->challenge = 0;
	if (asked.ipv4 && udp_sockets_find(meets_challenge, &asked))
		return 0;
	client->challenge = htonl(CHALLENGE_NETWORK | arc4random() >> 8);
	gid_from_ipv4(challenge->gid, &client->challenge);
	return EACCES;
}
