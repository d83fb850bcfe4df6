/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Showing a daemon that this thread may bind a port below 1024. */
#include "rdmacm/private.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux's rdma_cm asks for it even where ip_unprivileged_port_start spares UDP. */
static bool has_capability(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[0].effective & CAP_TO_MASK(CAP_NET_BIND_SERVICE);
}

int cma_prove_privilege(const struct xroce_cm_address *challenge, uint16_t highest_port)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int fd = has_capability() ? socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

	if (fd < 0)
		return -1;
	memcpy(&address.sin_addr, challenge->gid + GID_IPV4_OFFSET, sizeof(address.sin_addr));
	for (uint16_t port = 1; port <= highest_port; port++) {
		address.sin_port = htons(port);
		if (!bind(fd, (struct sockaddr *)&address, sizeof(address)))
			return fd;
		if (errno != EADDRINUSE)
			break;
	}
	close(fd);
	return -1;
}
