/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Who may bind a service port below 1024. The daemon names a random multicast address, and the
 * process binds a UDP socket there, at a port no higher than the one it wants. So the kernel checks
 * CAP_NET_BIND_SERVICE over this network namespace, and no process id is trusted.
 */
#include "daemon/cm/private.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	FIRST_UNPRIVILEGED_NUMBER = 1024,
};

/* 225.0.0.0/8 is reserved, so no service is bound there. */
#define CHALLENGE_NETWORK (225U << 24)

/* From the kernel's table: a socket that the process passed would be one that it could lock. */
static bool is_bound(in_addr_t address, uint16_t highest_port)
{
	FILE *sockets = fopen("/proc/thread-self/net/udp", "re");
	char line[256], local[16], port[8];
	bool found = false;

	if (!sockets)
		return false;
	while (!found && fgets(line, sizeof(line), sockets))
		found = sscanf(line, "%*s %15[^:]:%7s", local, port) == 2 &&
			strtoul(local, NULL, 16) == address &&
			strtoul(port, NULL, 16) <= highest_port;
	fclose(sockets);
	return found;
}

int privilege_check(struct cm_client *client, uint16_t port, struct xroce_cm_address *challenge)
{
	in_addr_t asked = client->challenge;

	if (!port || port >= FIRST_UNPRIVILEGED_NUMBER)
		return 0;
	client->challenge = 0;
	if (asked && is_bound(asked, port))
		return 0;
	client->challenge = htonl(CHALLENGE_NETWORK | arc4random() >> 8);
	gid_from_ipv4(challenge->gid, &client->challenge);
	return EACCES;
}
