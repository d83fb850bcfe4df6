/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* As tracepath does: a datagram to a closed UDP port, which the host answers with an ICMP error. */
#include "cli/probe.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>
/* After time.h, which it needs. */
#include <linux/errqueue.h>

#include "base/gid.h"
#include "xroce/limits.h"

enum {
	/* Long enough for the kernel to give up on a neighbour, and for ICMP's rate limit. */
	ATTEMPTS = 4,
	ATTEMPT_MS = 1000
};

void address_to_gid(uint8_t *gid, const struct sockaddr *address)
{
	if (address->sa_family == AF_INET)
		gid_from_ipv4(gid, &((const struct sockaddr_in *)address)->sin_addr);
	else
		memcpy(gid, &((const struct sockaddr_in6 *)address)->sin6_addr, GID_SIZE);
}

static enum probe_result read_answer(int fd, const struct addrinfo *peer)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(struct sock_extended_err) +
				     sizeof(struct sockaddr_in6))];
	} control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	uint8_t sender[GID_SIZE], target[GID_SIZE];

	if (recvmsg(fd, &message, MSG_ERRQUEUE) < 0 || !message.msg_controllen)
		return PROBE_UNREACHABLE;

	struct sock_extended_err *error = (void *)CMSG_DATA(&control.header);

	if (error->ee_errno == EMSGSIZE)
		return PROBE_TOO_BIG;
	address_to_gid(sender, SO_EE_OFFENDER(error));
	address_to_gid(target, peer->ai_addr);
	/* A refusal by the host's own firewall is an answer too. */
	return error->ee_errno == ECONNREFUSED || !memcmp(sender, target, GID_SIZE)
		       ? PROBE_ARRIVED
		       : PROBE_UNREACHABLE;
}

enum probe_result probe(const struct addrinfo *peer, unsigned int size)
{
	static const char zeroes[XROCE_MAX_FRAME];
	bool ipv4 = peer->ai_family == AF_INET;
	int level = ipv4 ? SOL_IP : SOL_IPV6;
	struct pollfd answer = { socket(peer->ai_family, SOCK_DGRAM, 0), 0, 0 };
	enum probe_result result = PROBE_SILENCE;

	setsockopt(answer.fd, level, ipv4 ? IP_RECVERR : IPV6_RECVERR, &(int){ 1 }, sizeof(int));
	setsockopt(answer.fd, level, ipv4 ? IP_MTU_DISCOVER : IPV6_MTU_DISCOVER,
		   &(int){ IP_PMTUDISC_PROBE }, sizeof(int));
	for (int i = 0; i < ATTEMPTS && result == PROBE_SILENCE; i++) {
		/* A veth refuses what its other end has no room for with ENOBUFS. */
		if (sendto(answer.fd, zeroes, size - (ipv4 ? 20 : 40) - 8, 0, peer->ai_addr,
			   peer->ai_addrlen) < 0)
			result = errno == EMSGSIZE || errno == ENOBUFS ? PROBE_TOO_BIG
								       : PROBE_UNREACHABLE;
		else if (poll(&answer, 1, ATTEMPT_MS) > 0)
			result = read_answer(answer.fd, peer);
	}
	close(answer.fd);
	return result;
}
