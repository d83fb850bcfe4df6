/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Frames for 192.0.2.2, most of which the library would never make. */
#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/ethernet.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "link/held_acks.h"
#include "link/xdp/xdp_link.h"
#include "unruly.h"
#include "wire/checksum.h"
#include "wire/packet.h"

enum {
	GSO_UDP_L4 = 5,
	PEERS_QP = 0x123456,
	PACKETS = 4,
	TOO_LONG = 2048,
	UDP_SIZE = 8,
	UDP_CHECKSUM_OFFSET = 6,
};

static struct {
	struct virtio_net_hdr offload;
	uint8_t bytes[PACKETS * XROCE_MAX_FRAME];
} frame;

static const char *chosen;

static bool is(const char *name)
{
	return !strcmp(chosen, name);
}

static void find_route(int fd, struct xroce_route *route)
{
	struct xroce_request request = { .op = XROCE_OP_RESOLVE, .address.sgid_index = 1 };
	int error;

	inet_pton(AF_INET6, "::ffff:192.0.2.2", request.address.gid);
	while ((error = call(fd, request)) == EAGAIN)
		usleep(1000);
	check(!error);
	*route = reply.route;
	route->sgid[15] += 8 * is("foreign-address");
	route->tagged |= is("priority-tag") || is("foreign-vlan");
	route->vlan = is("foreign-vlan") ? 5 : 0;
}

static size_t build_train(const struct tx_packet *packet)
{
	const struct path *path = packet->path;
	uint32_t step = packet_body_size(packet), size = PACKETS * step;
	uint8_t *udp = frame.bytes + path->header_size - UDP_SIZE;
	uint16_t seed;

	path_write_header(path, frame.bytes, size, 0);
	for (int i = 0; i < PACKETS; i++) {
		struct tx_packet one = *packet;

		if (i == 2 && is("train-to-qp-1"))
			one.headers.dest_qp = ROCE_CM_QPN;
		if (i == 2 && is("train-foreign-qp"))
			one.headers.source_qp ^= 1;
		packet_write_body(&one, udp + UDP_SIZE + i * step, i);
	}
	seed = checksum_fold(checksum_add(htons(IPPROTO_UDP) + htons(UDP_SIZE + size), udp - 8, 8));
	memcpy(udp + UDP_CHECKSUM_OFFSET, &seed, sizeof(seed));
	frame.offload = (struct virtio_net_hdr){
		.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
		.gso_type = is("train-as-fragments") ? VIRTIO_NET_HDR_GSO_UDP
			    : is("train-as-tcp")     ? VIRTIO_NET_HDR_GSO_TCPV4
						     : GSO_UDP_L4,
		.hdr_len = path->header_size,
		.gso_size = step,
		/* From the BTH on, the checksum would land in the destination QP. */
		.csum_start = path->header_size - (is("train-offload") ? 0 : UDP_SIZE),
		.csum_offset = UDP_CHECKSUM_OFFSET,
	};
	return path->header_size + size;
}

static size_t build_single(const struct tx_packet *packet)
{
	size_t size = packet_write_frame(packet, frame.bytes);

	if (is("offload"))
		frame.offload = (struct virtio_net_hdr){ .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
							 .csum_start = packet->path->header_size,
							 .csum_offset = UDP_CHECKSUM_OFFSET };
	if (is("other-port"))
		store_be16(frame.bytes + packet->path->header_size - 6, 53);
	if (is("service-tag"))
		store_be16(frame.bytes + 12, ETH_P_8021AD);
	if (is("two-tags")) {
		memmove(frame.bytes + 16, frame.bytes + 12, size - 12);
		size += 4;
	}
	return size;
}

static struct tx_packet open_client_with_packet(struct client *client, uint32_t length)
{
	static uint8_t bytes[TOO_LONG];
	static struct iovec payload;
	static struct path path;
	struct xroce_route route;

	check(!open_client(client) && reply.port.trains);
	find_route(client->fd, &route);
	path_init(&path, &route, &(struct path_options){ 0 });
	check(!call_op(client->fd, XROCE_OP_ALLOC_QPN));
	payload = (struct iovec){ bytes, length };
	return (struct tx_packet){
		.headers = { .opcode = ROCE_UD | ROCE_SEND_ONLY,
			     .dest_qp = is("to-qp-1") ? ROCE_CM_QPN : PEERS_QP,
			     .source_qp = reply.qpn ^ is("foreign-qp") },
		.path = &path,
		.payload = &payload,
		.payload_count = 1,
		.length = length,
	};
}

void send_frame(const char *argument)
{
	struct sockaddr_ll to;
	struct client client;

	chosen = argument;

	const struct tx_packet packet =
		open_client_with_packet(&client, strstr(chosen, "too-long") ? TOO_LONG : 256);
	size_t size = strstr(chosen, "train") ? build_train(&packet) : build_single(&packet);
	int socket = client.port.fds[xroce_train_fd(&client.layout, 0)];

	check(!getsockname(socket, (struct sockaddr *)&to, &(socklen_t){ sizeof(to) }));
	memcpy(&to.sll_protocol, frame.bytes + 12, sizeof(to.sll_protocol));
	if (sendto(socket, &frame, sizeof(frame.offload) + size, 0, (struct sockaddr *)&to,
		   sizeof(to)) < 0)
		printf("the kernel refused it: %s\n", strerror(errno));
}

/* An ACK for the peer's QP, and two that the daemon must not send: it alone may speak to QP 1. */
void leave_will(const char *argument)
{
	struct client client;
	struct link *link;

	chosen = argument;

	struct tx_packet ack = open_client_with_packet(&client, 0);
	struct xroce_client_stats *stats = mmap(NULL, sizeof(*stats), PROT_READ | PROT_WRITE,
						MAP_SHARED, client.session.fds[XROCE_FD_STATS], 0);
	struct path longer = *ack.path;

	check(!xdp_link_kind.open(&link, &client.layout, client.port.fds, &stats->link));
	link = held_acks_wrap(link, &stats->will);
	link_hold_acks(link);
	ack.headers.opcode = ROCE_ACK;
	check(!link_transmit(link, &ack));
	ack.headers.dest_qp = ROCE_CM_QPN;
	check(!link_transmit(link, &ack));
	ack.headers.dest_qp = PEERS_QP;
	longer.header_size += sizeof(struct roce_bth);
	ack.path = &longer;
	check(!link_transmit(link, &ack));
	hold();
}
