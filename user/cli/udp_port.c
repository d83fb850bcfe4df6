/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/udp_port.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"
#include "cmdline/text.h"
#include "xroce/roce.h"

static bool find_user(const char *table, uid_t *uid)
{
	FILE *sockets = fopen(table, "re");
	char line[512], port[8], user[16];
	bool found = false;

	if (!sockets)
		return false;
	while (!found && fgets(line, sizeof(line), sockets))
		found = sscanf(line, "%*s %*[^:]:%7s %*s %*s %*s %*s %*s %15s", port, user) == 2 &&
			strtoul(port, NULL, 16) == ROCE_UDP_PORT;
	fclose(sockets);
	if (found)
		*uid = strtoul(user, NULL, 10);
	return found;
}

bool udp_port_find_user(uid_t *uid)
{
	return find_user("/proc/self/net/udp", uid) || find_user("/proc/self/net/udp6", uid);
}

const char *udp_port_holder(void)
{
	uid_t uid;

	if (!udp_port_find_user(&uid))
		return NULL;
	/* The kernel's sockets are root's. */
	if (!uid && !access("/sys/module/rdma_rxe", F_OK))
		return "Soft-RoCE (`sudo modprobe -r rdma_rxe` frees it)";
	return text_format("a program of user %s", user_name(uid));
}

const char *udp_port_trouble(const char *device)
{
	const char *holder = udp_port_holder();

	return text_format("UDP port %d %s, so %s reaches only your own programs on this host.",
			   ROCE_UDP_PORT,
			   holder ? text_format("is taken by %s", holder)
				  : "was taken when the device started",
			   device);
}
