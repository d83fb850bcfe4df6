/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/xdp/train_socket.h"

#include <errno.h>
#include <linux/virtio_net.h>
#include <net/ethernet.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* VIRTIO_NET_HDR_GSO_UDP_L4, which Debian 12's kernel headers lack. */
enum {
	GSO_UDP = 5
};

/* What sendmmsg() needs for one train. */
struct envelope {
	struct virtio_net_hdr offload;
	uint8_t header[PATH_MAX_HEADER];
	struct sockaddr_ll address;
	struct iovec parts[2];
};

int train_socket_locate(struct train_socket *socket)
{
	struct sockaddr_ll address = { 0 };
	socklen_t size = sizeof(address);

	if (getsockname(socket->fd, (struct sockaddr *)&address, &size))
		return errno;
	socket->ifindex = address.sll_ifindex;
	return 0;
}

static struct msghdr address_train(const struct train *train, int ifindex,
				   struct envelope *envelope)
{
	const struct path *path = &train->path;

	path_write_header(path, envelope->header, train->size, 0);
	envelope->offload = (struct virtio_net_hdr){ 0 };
	if (train->packets > 1) {
		path_seed_udp_checksum(path, envelope->header, train->size);
		envelope->offload = (struct virtio_net_hdr){
			.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
			.gso_type = GSO_UDP,
			.hdr_len = path->header_size,
			.gso_size = train->segment_size,
			.csum_start = path->header_size - UDP_HEADER_SIZE,
			.csum_offset = 6,
		};
	}
	envelope->address = (struct sockaddr_ll){ .sll_family = AF_PACKET, .sll_ifindex = ifindex };
	memcpy(&envelope->address.sll_protocol, path->header + ETH_HLEN - 2, 2);
	envelope->parts[0] =
		(struct iovec){ envelope, sizeof(envelope->offload) + path->header_size };
	envelope->parts[1] = (struct iovec){ train->bodies, train->size };
	return (struct msghdr){ &envelope->address, sizeof(envelope->address), envelope->parts,
				.msg_iovlen = 2 };
}

void train_socket_send(const struct train_socket *socket, struct train_batch *batch,
		       struct xroce_link_counters *counters)
{
	struct envelope envelopes[TRAINS_PER_BATCH];
	struct mmsghdr messages[TRAINS_PER_BATCH];

	for (unsigned int i = batch->sent; i < batch->count; i++)
		messages[i].msg_hdr =
			address_train(&batch->trains[i], socket->ifindex, &envelopes[i]);

	while (batch->sent < batch->count) {
		long sent = syscall(SYS_sendmmsg, socket->fd, messages + batch->sent,
				    batch->count - batch->sent, MSG_DONTWAIT);

		if (sent < 0 && errno == EAGAIN)
			return;
		if (sent < 0) {
			counters->drop_send_failed++;
			batch->sent++;
		}
		for (; sent > 0; sent--)
			counters->sent_trains += batch->trains[batch->sent++].packets > 1;
	}
	train_batch_clear(batch);
}
