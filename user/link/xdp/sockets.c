/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/xdp/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/net_tstamp.h>
#include <netinet/in.h>
#include <time.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/xdp/layout.h"

/* Frames stay charged to their socket until the NIC has sent them. */
enum {
	SEND_BUFFER = 1 << 20
};

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

size_t queue_locked_bytes(void)
{
	return UMEM_SIZE;
}

static int register_umem(const struct queue_fds *fds, bool zero_copy)
{
	struct xdp_umem_reg umem = {
		.len = UMEM_SIZE,
		.chunk_size = CHUNK_SIZE,
		.flags = zero_copy ? 0 : XDP_UMEM_UNALIGNED_CHUNK_FLAG,
	};

	if (ftruncate(fds->umem, UMEM_SIZE) ||
	    fcntl(fds->umem, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return errno;

	/* The kernel pins the pages, so the mapping need not last. */
	void *area = mmap(NULL, UMEM_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fds->umem, 0);

	if (area == MAP_FAILED)
		return errno;
	umem.addr = (uintptr_t)area;

	int error = setsockopt(fds->socket, SOL_XDP, XDP_UMEM_REG, &umem, sizeof(umem)) ? errno : 0;

	munmap(area, UMEM_SIZE);
	return error;
}

int queue_socket_create(struct queue_fds *fds, int ifindex, uint32_t queue, bool zero_copy)
{
	struct sockaddr_xdp address = {
		.sxdp_family = AF_XDP,
		.sxdp_flags = XSK_USE_SG | (zero_copy ? XDP_ZEROCOPY : XDP_COPY),
		.sxdp_ifindex = ifindex,
		.sxdp_queue_id = queue,
	};
	int error;

	fds->socket = socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (fds->socket < 0)
		return errno;
	fds->umem = memfd_create("xroce-frames", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fds->umem < 0) {
		error = errno;
		goto close_socket;
	}
	error = register_umem(fds, zero_copy);
	if (error)
		goto close_umem;
	if (set_option(fds->socket, SOL_XDP, XDP_UMEM_FILL_RING, FILL_RING_SIZE) ||
	    set_option(fds->socket, SOL_XDP, XDP_UMEM_COMPLETION_RING, COMPLETION_RING_SIZE) ||
	    set_option(fds->socket, SOL_XDP, XDP_RX_RING, RX_RING_SIZE) ||
	    set_option(fds->socket, SOL_XDP, XDP_TX_RING, TX_CHUNKS) ||
	    set_option(fds->socket, SOL_SOCKET, SO_SNDBUFFORCE, SEND_BUFFER) ||
	    bind(fds->socket, (struct sockaddr *)&address, sizeof(address))) {
		error = errno;
		goto close_umem;
	}
	return 0;

close_umem:
	close(fds->umem);
close_socket:
	close(fds->socket);
	fds->socket = fds->umem = -1;
	return error;
}

static int prepare_for_ipv6(int socket)
{
	return set_option(socket, SOL_IPV6, IPV6_V6ONLY, 0) ||
	       set_option(socket, SOL_IPV6, IPV6_FREEBIND, 1) ||
	       set_option(socket, SOL_IPV6, IPV6_AUTOFLOWLABEL, 0);
}

/* Unconnected and with DF, it numbers each GSO buffer's IPv4 IDs from 0, as the ICRCs expect. */
int gso_socket_create(int *fd, int ifindex)
{
	const struct sock_txtime labels = { .clockid = CLOCK_MONOTONIC };
	int sock = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool has_ipv6 = sock >= 0;

	if (!has_ipv6 && errno == EAFNOSUPPORT)
		sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (sock < 0)
		return errno;
	if ((has_ipv6 && prepare_for_ipv6(sock)) || set_option(sock, SOL_IP, IP_TRANSPARENT, 1) ||
	    set_option(sock, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO) ||
	    set_option(sock, SOL_SOCKET, SO_BINDTOIFINDEX, ifindex) ||
	    set_option(sock, SOL_SOCKET, SO_SNDBUFFORCE, SEND_BUFFER) ||
	    setsockopt(sock, SOL_SOCKET, SO_TXTIME, &labels, sizeof(labels))) {
		int error = errno;

		close(sock);
		return error;
	}
	*fd = sock;
	return 0;
}
