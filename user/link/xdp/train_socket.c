/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/xdp/train_socket.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"

/* Of linux/in6.h, which clashes with the C library's header. */
enum {
	IPV6_FLOW_INFO = 11
};

/* What sendmmsg() needs for one train. */
struct envelope {
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} to;
	struct iovec bodies;
	_Alignas(struct cmsghdr) char options[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
					      4 * CMSG_SPACE(sizeof(uint64_t))];
};

static inline void add_option(struct msghdr *message, int level, int type, const void *value,
			      size_t size)
{
	struct cmsghdr *option = (void *)((char *)message->msg_control + message->msg_controllen);

	*option = (struct cmsghdr){ CMSG_LEN(size), level, type };
	memcpy(CMSG_DATA(option), value, size);
	message->msg_controllen += CMSG_SPACE(size);
}

static void address_ipv4(struct msghdr *message, const uint8_t *ip, __be16 udp_port)
{
	struct sockaddr_in *to = message->msg_name;
	struct in_pktinfo from = { 0 };

	*to = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = udp_port };
	memcpy(&from.ipi_spec_dst, ip + 12, sizeof(from.ipi_spec_dst));
	memcpy(&to->sin_addr, ip + 16, sizeof(to->sin_addr));
	message->msg_namelen = sizeof(*to);
	add_option(message, SOL_IP, IP_PKTINFO, &from, sizeof(from));
	add_option(message, SOL_IP, IP_TOS, &(int){ ip[1] }, sizeof(int));
}

static void address_ipv6(struct msghdr *message, const uint8_t *ip, __be16 udp_port)
{
	struct sockaddr_in6 *to = message->msg_name;
	struct in6_pktinfo from = { 0 };
	uint32_t first = load_be32(ip);

	*to = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = udp_port };
	memcpy(&from.ipi6_addr, ip + 8, sizeof(from.ipi6_addr));
	memcpy(&to->sin6_addr, ip + 24, sizeof(to->sin6_addr));
	message->msg_namelen = sizeof(*to);
	add_option(message, SOL_IPV6, IPV6_PKTINFO, &from, sizeof(from));
	add_option(message, SOL_IPV6, IPV6_TCLASS, &(int){ first >> 20 & 0xff }, sizeof(int));
	add_option(message, SOL_IPV6, IPV6_FLOW_INFO, &(__be32){ htobe32(first & 0xfffff) },
		   sizeof(__be32));
}

static union xroce_label label_of(const struct path *path)
{
	union xroce_label label = { .way = path->routed ? XROCE_MAC_ROUTED : 0 };

	memcpy(label.dmac, path->header, sizeof(label.dmac));
	if (path->network_offset != ETH_HLEN)
		label.way = XROCE_LABEL_TAGGED | load_be16(path->header + ETH_HLEN);
	return label;
}

/* The program xroce_label finishes the headers. */
static struct msghdr address_train(const struct train *train, struct envelope *envelope)
{
	const struct path *path = &train->path;
	struct msghdr message = { .msg_name = &envelope->to,
				  .msg_iov = &envelope->bodies,
				  .msg_iovlen = 1,
				  .msg_control = envelope->options };
	union xroce_label label = label_of(path);
	__be16 source_port;

	envelope->bodies = (struct iovec){ train->bodies, train->size };
	memcpy(&source_port, path->header + path->header_size - UDP_HEADER_SIZE,
	       sizeof(source_port));
	if (path->network == NETWORK_IPV4)
		address_ipv4(&message, path->header + path->network_offset, source_port);
	else
		address_ipv6(&message, path->header + path->network_offset, source_port);
	add_option(&message, SOL_UDP, UDP_SEGMENT, &(uint16_t){ train->segment_size },
		   sizeof(uint16_t));
	add_option(&message, SOL_SOCKET, SCM_TXTIME, &label, sizeof(label));
	return message;
}

int train_socket_send(int socket, const struct train *trains, unsigned int count)
{
	struct envelope envelopes[TRAINS_PER_BATCH];
	struct mmsghdr messages[TRAINS_PER_BATCH];

	for (unsigned int i = 0; i < count; i++)
		messages[i].msg_hdr = address_train(&trains[i], &envelopes[i]);
	return (int)syscall(SYS_sendmmsg, socket, messages, count, MSG_DONTWAIT);
}
