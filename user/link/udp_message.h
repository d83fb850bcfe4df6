/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Describing a GSO buffer to a UDP socket, for sendmmsg(). */
#pragma once

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "link/gso.h"

/* What a message points to. */
struct udp_room {
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} to;
	struct iovec parts[2];
	_Alignas(struct cmsghdr) char options[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
					      4 * CMSG_SPACE(sizeof(uint64_t))];
};

/* For one sendmmsg(). It is part of a link, since a verb's caller may have little stack. */
struct udp_messages {
	struct mmsghdr messages[GSO_BUFFERS_PER_BATCH];
	struct udp_room rooms[GSO_BUFFERS_PER_BATCH];
};

/*
 * With the path's addresses, traffic class and flow label, and room for one more option. ifindex
 * may be 0. The socket splits the bodies, and numbers their IPv4 IDs from 0.
 */
struct msghdr udp_message(struct udp_room *room, const struct gso_buffer *gso, __be16 udp_port,
			  uint32_t ifindex);

static inline void udp_message_add(struct msghdr *message, int level, int type, const void *value,
				   size_t size)
{
	struct cmsghdr *option = (void *)((char *)message->msg_control + message->msg_controllen);

	/* Valgrind looks at the padding too. */
	memset(option, 0, CMSG_SPACE(size));
	*option = (struct cmsghdr){ CMSG_LEN(size), level, type };
	memcpy(CMSG_DATA(option), value, size);
	message->msg_controllen += CMSG_SPACE(size);
}

/* Of linux/in6.h, which clashes with the C library's header. */
enum {
	IPV6_FLOW_INFO = 11
};
