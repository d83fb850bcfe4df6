/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/udp_message.h"

#include <netinet/udp.h>

#include "base/bytes.h"

static void address_ipv4(struct msghdr *message, const uint8_t *ip, __be16 udp_port,
			 uint32_t ifindex)
{
	struct sockaddr_in *to = message->msg_name;
	struct in_pktinfo from = { .ipi_ifindex = (int)ifindex };

	*to = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = udp_port };
	memcpy(&from.ipi_spec_dst, ip + 12, sizeof(from.ipi_spec_dst));
	memcpy(&to->sin_addr, ip + 16, sizeof(to->sin_addr));
	message->msg_namelen = sizeof(*to);
	udp_message_add(message, SOL_IP, IP_PKTINFO, &from, sizeof(from));
	udp_message_add(message, SOL_IP, IP_TOS, &(int){ ip[1] }, sizeof(int));
}

static void address_ipv6(struct msghdr *message, const uint8_t *ip, __be16 udp_port,
			 uint32_t ifindex)
{
	struct sockaddr_in6 *to = message->msg_name;
	struct in6_pktinfo from = { .ipi6_ifindex = ifindex };
	uint32_t first = load_be32(ip);

	*to = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = udp_port };
	memcpy(&from.ipi6_addr, ip + 8, sizeof(from.ipi6_addr));
	memcpy(&to->sin6_addr, ip + 24, sizeof(to->sin6_addr));
	message->msg_namelen = sizeof(*to);
	udp_message_add(message, SOL_IPV6, IPV6_PKTINFO, &from, sizeof(from));
	udp_message_add(message, SOL_IPV6, IPV6_TCLASS, &(int){ first >> 20 & 0xff }, sizeof(int));
	udp_message_add(message, SOL_IPV6, IPV6_FLOW_INFO,
			&(__be32){ htobe32(first & FLOW_LABEL_MASK) }, sizeof(__be32));
}

struct msghdr udp_message(struct udp_room *room, const struct gso_buffer *gso, __be16 udp_port,
			  uint32_t ifindex)
{
	const uint8_t *ip = gso->path.header + gso->path.network_offset;
	struct msghdr message = { .msg_name = &room->to,
				  .msg_iov = room->parts,
				  .msg_iovlen = 1,
				  .msg_control = room->options };

	room->parts[0] = (struct iovec){ gso->bodies, gso->size };
	if (gso->path.network == NETWORK_IPV4)
		address_ipv4(&message, ip, udp_port, ifindex);
	else
		address_ipv6(&message, ip, udp_port, ifindex);
	if (gso->packets > 1)
		udp_message_add(&message, SOL_UDP, UDP_SEGMENT, &(uint16_t){ gso->segment_size },
				sizeof(uint16_t));
	return message;
}
