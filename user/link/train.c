/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/train.h"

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

enum {
	CACHE_LINE = 64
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

static bool can_join(const struct train *train, const struct tx_packet *packet, uint32_t size)
{
	return train->dest_qp == packet->headers.dest_qp && size <= train->segment_size &&
	       train->size == train->packets * train->segment_size &&
	       train->packets < XROCE_MAX_TRAIN_PACKETS &&
	       train->path.header_size + train->size + size <= TRAIN_MAX_FRAME &&
	       !memcmp(&train->path, packet->path, sizeof(train->path));
}

int train_batch_add(struct train_batch *batch, const struct tx_packet *packet, uint8_t **end)
{
	struct train *train = &batch->trains[batch->count];
	uint32_t size = packet_body_size(packet);
	uint8_t *body = batch->buffer + batch->used;
	bool joins = batch->count > batch->sent && can_join(train - 1, packet, size);

	/* On AMD the kernel's copy is several times slower from just past a page's start. */
	if (!joins)
		body += -(uintptr_t)body % CACHE_LINE;
	if (body - batch->buffer + size > TRAIN_BUFFER_SIZE ||
	    (!joins && batch->count == TRAINS_PER_BATCH))
		return EAGAIN;
	/* Segmentation counts the IPv4 ID up from 0, and the ICRC covers it. */
	if (!packet_write_body(packet, body, joins ? train[-1].packets : 0))
		return EFAULT;
	if (joins) {
		train--;
	} else {
		*train = (struct train){ *packet->path, packet->headers.dest_qp,
					 .segment_size = size, .bodies = body };
		batch->count++;
	}
	train->packets++;
	train->size += size;
	*end = body + size;
	batch->used = *end - batch->buffer;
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

void train_batch_flush(struct train_batch *batch, struct xroce_link_counters *counters)
{
	struct envelope envelopes[TRAINS_PER_BATCH];
	struct mmsghdr messages[TRAINS_PER_BATCH];

	for (unsigned int i = batch->sent; i < batch->count; i++)
		messages[i].msg_hdr =
			address_train(&batch->trains[i], batch->socket->ifindex, &envelopes[i]);

	while (batch->sent < batch->count) {
		long sent = syscall(SYS_sendmmsg, batch->socket->fd, messages + batch->sent,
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
