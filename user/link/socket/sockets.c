/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/socket/sockets.h"

#include <errno.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <unistd.h>

#include "link/udp_message.h"

enum {
	LOWEST_SOURCE_PORT = 0xc000,
	PORT_DRAWS = 1000
};

struct setting {
	int level, name, value;
	int family; /* the only one that it is for, or 0 */
};

static const struct setting for_receiving[] = {
	{ SOL_IPV6, IPV6_V6ONLY, 0, AF_INET6 },
	{ SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER, 0 },
	{ SOL_UDP, UDP_GRO, 1, 0 },
	/* Adapters send no UDP checksum. */
	{ SOL_UDP, UDP_NO_CHECK6_RX, 1, AF_INET6 },
	/* The rest of the IP header. IPv6's option gives IPv4's destination too. */
	{ SOL_IP, IP_PKTINFO, 1, AF_INET },
	{ SOL_IP, IP_RECVTOS, 1, 0 },
	{ SOL_IP, IP_RECVTTL, 1, 0 },
	{ SOL_IPV6, IPV6_RECVPKTINFO, 1, AF_INET6 },
	{ SOL_IPV6, IPV6_FLOW_INFO, 1, AF_INET6 },
	{ SOL_IPV6, IPV6_RECVHOPLIMIT, 1, AF_INET6 },
	{ SOL_IP, IP_MULTICAST_ALL, 0, 0 },
	{ SOL_IPV6, IPV6_MULTICAST_ALL, 0, AF_INET6 },
	{ 0 },
};

static const struct setting for_sending[] = {
	{ SOL_IPV6, IPV6_V6ONLY, 0, AF_INET6 },
	{ SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER, 0 },
	{ SOL_SOCKET, SO_RCVBUF, 0, 0 },
	/*
	 * Unconnected and with DF, it numbers each GSO buffer's IPv4 IDs from 0, as the ICRCs
	 * expect.
	 */
	{ SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO, 0 },
	{ SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO, AF_INET6 },
	{ SOL_IPV6, IPV6_AUTOFLOWLABEL, 0, AF_INET6 },
	{ SOL_IP, IP_TTL, SOCKET_HOP_LIMIT, 0 },
	{ SOL_IP, IP_MULTICAST_TTL, SOCKET_HOP_LIMIT, 0 },
	{ SOL_IPV6, IPV6_UNICAST_HOPS, SOCKET_HOP_LIMIT, AF_INET6 },
	{ SOL_IPV6, IPV6_MULTICAST_HOPS, SOCKET_HOP_LIMIT, AF_INET6 },
	{ 0 },
};

static bool stays_on_loopback;

void udp_sockets_stay_on_loopback(void)
{
	stays_on_loopback = true;
}

static int set(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) ? errno : 0;
}

/* IPv4 only, on a kernel without IPv6. */
static int create(int *fd, const struct setting *settings, uint16_t udp_port, bool shares_port)
{
	/* Zeroes are the wildcard address, and the port is at the same place in both families. */
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_port = htons(udp_port) };

	*fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (*fd < 0 && errno == EAFNOSUPPORT) {
		address.sin6_family = AF_INET;
		*fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	}
	if (*fd < 0)
		return errno;

	int error = set(*fd, SOL_SOCKET, SO_REUSEPORT, shares_port);

	if (!error && stays_on_loopback)
		error = set(*fd, SOL_SOCKET, SO_BINDTOIFINDEX, LOOPBACK_IFINDEX);
	for (const struct setting *each = settings; !error && each->name; each++)
		if (!each->family || each->family == address.sin6_family)
			error = set(*fd, each->level, each->name, each->value);
	if (!error && bind(*fd, (struct sockaddr *)&address, sizeof(address)))
		error = errno;
	if (error) {
		close(*fd);
		*fd = -1;
	}
	return error;
}

int udp_socket_found_group(int *fd, uint32_t *udp_port)
{
	struct sockaddr_in6 bound = { 0 };
	socklen_t size = sizeof(bound);
	int error = create(fd, for_receiving, *udp_port, false);

	if (error)
		return error;
	getsockname(*fd, (struct sockaddr *)&bound, &size);
	*udp_port = ntohs(bound.sin6_port);
	return set(*fd, SOL_SOCKET, SO_REUSEPORT, 1);
}

int udp_socket_join_group(int *fd, uint32_t udp_port)
{
	return create(fd, for_receiving, udp_port, true);
}

void udp_socket_hear_multicast(int fd, bool hears)
{
	set(fd, SOL_IP, IP_MULTICAST_ALL, hears);
	set(fd, SOL_IPV6, IPV6_MULTICAST_ALL, hears);
}

int udp_socket_create_sender(int *fd)
{
	/* Encapsulated datagrams for groups name no interface. */
	const struct ip_mreqn loopback = { .imr_address.s_addr = htonl(INADDR_LOOPBACK),
					   .imr_ifindex = LOOPBACK_IFINDEX };
	int error = EADDRINUSE;

	for (int draw = 0; error == EADDRINUSE && draw < PORT_DRAWS; draw++)
		error = create(fd, for_sending, LOWEST_SOURCE_PORT | arc4random(), false);
	if (!error)
		setsockopt(*fd, SOL_IP, IP_MULTICAST_IF, &loopback, sizeof(loopback));
	return error;
}
