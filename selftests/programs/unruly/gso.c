/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the holder of a port's UDP socket can try. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "base/bytes.h"
#include "unruly.h"

enum {
	PACKETS = 4,
};

static uint8_t bodies[PACKETS * XROCE_MAX_FRAME] __attribute__((aligned(4096)));

static void write_bodies(const struct tx_packet *packet)
{
	for (int i = 0; i < PACKETS; i++) {
		struct tx_packet one = *packet;

		/* The packet at hand has these faults already, and only the third is to keep them.
		 */
		if (i != 2 && is("to-qp-1"))
			one.headers.dest_qp++;
		if (i != 2 && is("foreign-qp"))
			one.headers.source_qp ^= 1;
		packet_write_body(&one, bodies + i * packet_body_size(packet), i);
	}
}

static struct cmsghdr *put(struct cmsghdr *option, int level, int type, const void *value,
			   size_t size)
{
	*option = (struct cmsghdr){ CMSG_LEN(size), level, type };
	memcpy(CMSG_DATA(option), value, size);
	return (void *)((char *)option + CMSG_SPACE(size));
}

static ssize_t send_bodies(int socket, const struct tx_packet *packet, size_t size, int flags)
{
	const uint8_t *header = packet->path->header, *ip = header + packet->path->network_offset;
	_Alignas(struct cmsghdr) char options[256];
	struct cmsghdr *option = (void *)options;
	struct sockaddr_in to = { .sin_family = AF_INET, .sin_port = htons(0xc000) };
	struct in_pktinfo from = { .ipi_ifindex = is("elsewhere") ? LOOPBACK_IFINDEX : 0 };
	union xroce_label label = { 0 };

	memcpy(&from.ipi_spec_dst, ip + 12, sizeof(from.ipi_spec_dst));
	memcpy(&to.sin_addr, ip + 16, sizeof(to.sin_addr));
	memcpy(label.dmac, header, ETH_ALEN);
	if (packet->path->network_offset != ETH_HLEN)
		label.forwarding = XROCE_LABEL_TAGGED | load_be16(header + ETH_HLEN);
	option = put(option, SOL_IP, IP_PKTINFO, &from, sizeof(from));
	option = put(option, SOL_UDP, UDP_SEGMENT, &(uint16_t){ packet_body_size(packet) }, 2);
	if (!is("unlabelled"))
		option = put(option, SOL_SOCKET, SCM_TXTIME,
			     &(uint64_t){ xroce_label_to_time(label) }, 8);
	if (is("ip-options"))
		option = put(option, SOL_IP, IP_RETOPTS,
			     (uint8_t[]){ IPOPT_NOP, IPOPT_NOP, IPOPT_NOP, IPOPT_NOP }, 4);

	const struct msghdr message = { &to, sizeof(to), &(struct iovec){ bodies, size },
					1,   options,	 (char *)option - options,
					0 };

	return sendmsg(socket, &message, flags);
}

static void lend_pages(int socket, const struct tx_packet *packet, size_t size)
{
	int ends[2];

	if (is("zero-copy")) {
		check(!setsockopt(socket, SOL_SOCKET, SO_ZEROCOPY, &(int){ 1 }, sizeof(int)));
		check(send_bodies(socket, packet, size, MSG_ZEROCOPY) == (ssize_t)size);
		return;
	}
	check(!pipe(ends));
	check(vmsplice(ends[1], &(struct iovec){ bodies, size }, 1, 0) == (ssize_t)size);
	check(!send_bodies(socket, packet, 0, MSG_MORE));
	check(splice(ends[0], NULL, socket, NULL, size, 0) == (ssize_t)size);
}

void send_gso_buffer(const char *argument)
{
	struct client client;
	struct tx_packet packet = open_client_with_packet(&client, argument);
	int socket = client.port.fds[xroce_gso_fd(&client.layout)];
	size_t size = (size_t)PACKETS * packet_body_size(&packet);

	write_bodies(&packet);
	if (is("zero-copy") || is("splice")) {
		lend_pages(socket, &packet, size);
		/* The guard has seen them by now. */
		packet.headers.dest_qp = ROCE_CM_QPN;
		write_bodies(&packet);
	} else if (send_bodies(socket, &packet, size, 0) < 0) {
		printf("the kernel refused it: %s\n", strerror(errno));
	}
}
