/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/udp_port.h"

#include <unistd.h>

#include "base/udp_sockets.h"
#include "cli/report.h"
#include "cmdline/text.h"
#include "xroce/roce.h"

static bool take_user(const struct udp_socket_entry *entry, void *uid)
{
	if (entry->port != ROCE_UDP_PORT)
		return false;
	*(uid_t *)uid = entry->uid;
	return true;
}

bool udp_port_find_user(uid_t *uid)
{
	return udp_sockets_find(take_user, uid);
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
