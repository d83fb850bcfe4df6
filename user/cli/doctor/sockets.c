/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/doctor/sockets.h"

#include <unistd.h>

#include "cli/doctor/finding.h"
#include "cli/udp_port.h"
#include "link/socket/sockets.h"
#include "xroce/roce.h"

static void check_port(const struct doctor_target *target)
{
	const char *holder = udp_port_holder();

	if (target->device && target->device->info.local_only)
		finding(target->has_peer ? FAIL : NOTE, "UDP port",
			"%s Free the port, and start the device again.",
			udp_port_trouble(target->device->info.name));
	else if (target->device)
		finding(FINE, "UDP port", "The device has port %d. A firewall must let it in.",
			ROCE_UDP_PORT);
	else if (holder)
		finding(target->has_peer ? FAIL : NOTE, "UDP port",
			"%d is taken by %s, so a new device would reach only this host.",
			ROCE_UDP_PORT, holder);
	else
		finding(FINE, "UDP port", "%d is free. A firewall must let it in.", ROCE_UDP_PORT);
}

static void check_buffers(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), granted = 0;
	socklen_t size = sizeof(granted);

	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ SOCKET_BUFFER }, sizeof(int));
	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &size);
	close(fd);
	/* The kernel doubles what it grants. */
	if (granted / 2 >= SOCKET_BUFFER)
		finding(FINE, "buffers", "A socket may have %d KiB.", SOCKET_BUFFER >> 10);
	else
		finding(NOTE, "buffers",
			"A socket may have only %d KiB, which limits the window. For long paths or many "
			"senders, raise it on the host: `sudo sysctl net.core.rmem_max=%d`.",
			granted / 2 >> 10, SOCKET_BUFFER);
}

void check_sockets(const struct doctor_target *target)
{
	struct interface loopback;

	if (!interface_query(LOOPBACK_IFINDEX, &loopback) && !loopback.running)
		finding(FAIL, "loopback",
			"lo is down, so programs on this host cannot reach each other. Run "
			"`sudo ip link set dev lo up`.");
	check_port(target);
	check_buffers();
}
