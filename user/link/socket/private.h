/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/gid.h"
#include "link/backoff.h"
#include "link/capture_ring.h"
#include "link/socket/encap.h"
#include "link/socket/socket_link.h"
#include "link/udp_message.h"
#include "wire/ipv4_id.h"

enum {
	INBOXES = 4,
	/* Not a multiple of a page, so that their starts share no cache set. */
	INBOX_SIZE = (64 << 10) + 256,
};

/* Where recvmmsg() puts one datagram, which may be a GSO buffer. */
struct inbox {
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} from;
	struct iovec room;
	_Alignas(struct cmsghdr) char options[2 * CMSG_SPACE(sizeof(struct in6_pktinfo)) +
					      4 * CMSG_SPACE(sizeof(int))];
};

/* What sendmmsg() reads for one GSO buffer, besides its bodies. */
struct outbox {
	struct udp_room room;
	struct encap_header encap;
};

struct socket_link {
	struct link link;
	struct xroce_port_layout layout;
	bool uses_gso;
	bool omits_flow_labels;
	bool shares_qp_numbers; /* with the other devices of a private network */
	int receiving, sending;
	struct capture_ring *capture;
	uint32_t buffer_size; /* of the receiving socket, as the kernel counts */

	uint8_t mac[6];
	unsigned int gid_count;
	struct xroce_gid gids[XROCE_MAX_GIDS];

	__be16 source_port;
	bool refused; /* a packet has met EAGAIN since the last flush */
	struct backoff backoff;
	uint32_t split; /* packets of the first waiting GSO buffer that have left one by one */
	struct gso_batch gso_batch;
	struct mmsghdr departures[GSO_BUFFERS_PER_BATCH];
	struct outbox outboxes[GSO_BUFFERS_PER_BATCH];

	uint64_t empty_at; /* when it last found nothing, or 0 if it has found something since */
	bool in_bulk; /* the last datagram was long */
	struct mmsghdr messages[INBOXES];
	struct inbox inboxes[INBOXES];
	struct ipv4_ids ids;
	_Alignas(64) uint8_t datagrams[INBOXES][INBOX_SIZE];
};

#define socket_link_of(pointer) container_of(pointer, struct socket_link, link)

static inline bool socket_link_is_local_only(const struct socket_link *link)
{
	return link->layout.udp_port != ROCE_UDP_PORT;
}

void socket_link_prepare_inboxes(struct socket_link *link);
unsigned int socket_link_receive(struct link *link, uint64_t now, link_receiver *receiver,
				 void *context);
bool socket_link_add_stray(struct link *link, const struct rx_packet *packet, uint32_t qpn);

int socket_link_transmit(struct link *link, const struct tx_packet *packet);
void socket_link_flush(struct link *link, uint64_t now);
/* Sends packets that have arrived to the socket that dest_qp is steered to, at once. */
void socket_link_pass_on(struct socket_link *link, const struct gso_buffer *gso, uint16_t ip_id);
