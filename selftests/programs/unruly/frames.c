/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Frames for 192.0.2.2, most of which the library would never make. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "programs/common/choice.h"
#include "link/delayed_acks.h"
#include "link/xdp/queue.h"
#include "link/xdp/xdp_link.h"
#include "unruly.h"
#include "wire/packet.h"

enum {
	PEERS_QP = 0x123456,
	TOO_LONG = 2048,
};

static const char *chosen;

bool is(const char *name)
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

static size_t build_frame(const struct tx_packet *packet, uint8_t *frame)
{
	size_t size = packet_write_frame(packet, frame);

	if (is("other-port"))
		store_be16(frame + packet->path->header_size - 6, 53);
	if (is("service-tag"))
		store_be16(frame + 12, ETH_P_8021AD);
	if (is("two-tags")) {
		memmove(frame + 16, frame + 12, size - 12);
		size += 4;
	}
	return size;
}

struct tx_packet open_client_with_packet(struct client *client, const char *name)
{
	static uint8_t bytes[TOO_LONG];
	static struct iovec payload;
	static struct path path;
	struct xroce_route route;

	chosen = one_of(name, "honest", "delayed-ack", "elsewhere", "foreign-address", "foreign-qp",
			"foreign-vlan", "ip-options", "other-port", "priority-tag", "service-tag",
			"splice", "to-qp-1", "too-long", "two-tags", "unlabelled", "zero-copy");

	uint32_t length = is("too-long") ? TOO_LONG : is("delayed-ack") ? 0 : 256;

	check(!open_client(client) && reply.port.uses_gso);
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
	static struct queue queue;
	struct client client;
	const struct tx_packet packet = open_client_with_packet(&client, argument);
	const struct queue_fds fds = { client.port.fds[xroce_socket_fd(0)],
				       client.port.fds[xroce_umem_fd(0)] };

	check(!queue_open(&queue, &fds, false));
	queue_commit(&queue, build_frame(&packet, queue_reserve(&queue)));
	queue_flush(&queue);
	check(!queue_has_unsent(&queue));
}

/* An ACK for the peer's QP, and two that the daemon must not send: it alone may speak to QP 1. */
void leave_delayed_ack(__attribute__((unused)) const char *argument)
{
	struct client client;
	struct link *link;
	struct tx_packet ack = open_client_with_packet(&client, "delayed-ack");
	struct xroce_client_stats *stats = mmap(NULL, sizeof(*stats), PROT_READ | PROT_WRITE,
						MAP_SHARED, client.session.fds[XROCE_FD_STATS], 0);
	struct path longer = *ack.path;

	check(!xdp_link_kind.open(&link, &client.layout, client.port.fds, &stats->link));
	link = delayed_acks_wrap(link, &stats->delayed_acks);
	link_delay_acks(link, true);
	ack.headers.opcode = ROCE_ACK;
	ack.local_qp++;
	check(!link_transmit(link, &ack));
	ack.headers.dest_qp = ROCE_CM_QPN;
	ack.local_qp++;
	check(!link_transmit(link, &ack));
	ack.headers.dest_qp = PEERS_QP;
	ack.local_qp++;
	longer.header_size += sizeof(struct roce_bth);
	ack.path = &longer;
	check(!link_transmit(link, &ack));
	hold();
}
