/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include <net/ethernet.h>
#include <netinet/ip.h>

#include "base/bytes.h"
#include "base/gid.h"
#include "wire/icrc.h"
#include "wire/packet.h"

/* The part of the frame that is still to be read. */
struct cursor {
	const uint8_t *at;
	size_t left;
};

static const uint8_t *take(struct cursor *cursor, size_t size)
{
	if (cursor->left < size)
		return NULL;
	cursor->at += size;
	cursor->left -= size;
	return cursor->at - size;
}

/* Cuts off Ethernet's padding. */
static bool limit(struct cursor *cursor, size_t size)
{
	if (size > cursor->left)
		return false;
	cursor->left = size;
	return true;
}

static bool parse_ipv4(struct rx_packet *packet, struct cursor *cursor)
{
	const uint8_t *ip = take(cursor, IPV4_HEADER_SIZE);

	if (!ip || ip[0] != 0x45 || ip[9] != IPPROTO_UDP ||
	    load_be16(ip + 6) & (IP_MF | IP_OFFMASK))
		return false;
	packet->network = NETWORK_IPV4;
	packet->traffic_class = ip[1];
	gid_from_ipv4(packet->sgid, ip + 12);
	gid_from_ipv4(packet->dgid, ip + 16);
	return limit(cursor, (size_t)load_be16(ip + 2) - IPV4_HEADER_SIZE);
}

/* A GRH is laid out as an IPv6 header. */
static bool parse_grh(struct rx_packet *packet, struct cursor *cursor, enum network network)
{
	const uint8_t *grh = take(cursor, ROCE_GRH_SIZE);

	if (!grh || grh[0] >> 4 != 6 ||
	    grh[6] != (network == NETWORK_IPV6 ? IPPROTO_UDP : ROCE_V1_NEXT_HEADER))
		return false;
	packet->network = network;
	packet->traffic_class = load_be16(grh) >> 4;
	memcpy(packet->sgid, grh + 8, GID_SIZE);
	memcpy(packet->dgid, grh + 24, GID_SIZE);
	return limit(cursor, load_be16(grh + 4));
}

static bool parse_udp(struct cursor *cursor)
{
	const uint8_t *udp = take(cursor, UDP_HEADER_SIZE);

	return udp && load_be16(udp + 2) == ROCE_UDP_PORT &&
	       load_be16(udp + 4) == UDP_HEADER_SIZE + cursor->left;
}

static bool parse_up_to_body(struct rx_packet *packet, struct cursor *cursor)
{
	const uint8_t *ethernet = take(cursor, ETH_HLEN);

	if (!ethernet || (load_be16(cursor->at - 2) == ETHERTYPE_VLAN && !take(cursor, 4)))
		return false;
	memcpy(&packet->stamp, ethernet, sizeof(packet->stamp));
	packet->source_mac = ethernet + ETH_ALEN;
	packet->in_whole_gso = packet->split_from_gso = false;
	packet->network_header = cursor->at;

	switch (load_be16(cursor->at - 2)) {
	case ETHERTYPE_IP:
		return parse_ipv4(packet, cursor) && parse_udp(cursor);
	case ETHERTYPE_IPV6:
		return parse_grh(packet, cursor, NETWORK_IPV6) && parse_udp(cursor);
	case ROCE_V1_ETHERTYPE:
		return parse_grh(packet, cursor, NETWORK_ROCE_V1);
	default:
		return false;
	}
}

static const uint8_t *read_rare_headers(struct headers *headers, const uint8_t *at, uint32_t flags)
{
	if (flags & HAS_XRCETH) {
		headers->srq_number = load_be32(at) & ROCE_QPN_MASK;
		at += 4;
	}
	if (flags & HAS_FETH) {
		headers->placement = at[3] & ROCE_FETH_PLACEMENT_MASK;
		headers->selectivity =
			at[3] >> ROCE_FETH_SELECTIVITY_SHIFT & ROCE_FETH_SELECTIVITY_MASK;
		at += 4;
	}
	return at;
}

static void read_headers(struct headers *headers, const uint8_t *at, uint32_t flags)
{
	*headers = (struct headers){
		.opcode = at[0],
		.solicited = at[1] & ROCE_BTH_SOLICITED,
		.pkey = load_be16(at + 2),
		.dest_qp = load_be32(at + 4) & ROCE_QPN_MASK,
		.ack_request = load_be32(at + 8) & ROCE_BTH_ACK_REQUEST,
		.gets_whole_gso = (at[4] & 0x3f) == XROCE_WHOLE_IN_QP_WORD >> 24 &&
				  (at[8] & 0x7f) == XROCE_WHOLE_IN_PSN_WORD >> 24,
		.psn = load_be32(at + 8) & ROCE_PSN_MASK,
	};
	at += sizeof(struct roce_bth);

	if (flags & HAS_DETH) {
		headers->qkey = load_be32(at);
		headers->source_qp = load_be32(at + 4) & ROCE_QPN_MASK;
		at += 8;
	}
	if (unlikely(flags & (HAS_XRCETH | HAS_FETH)))
		at = read_rare_headers(headers, at, flags);
	if (flags & (HAS_RETH | HAS_ATOMICETH)) {
		headers->address = load_be64(at);
		headers->rkey = load_be32(at + 8);
		at += 12;
	}
	if (flags & HAS_RETH) {
		headers->dma_length = load_be32(at);
		at += 4;
	}
	if (flags & HAS_ATOMICETH) {
		headers->swap_or_add = load_be64(at);
		headers->compare = load_be64(at + 8);
	}
	if (flags & HAS_AETH) {
		headers->syndrome = at[0];
		headers->msn = load_be32(at) & ROCE_PSN_MASK;
	}
	if (flags & HAS_ATOMICACKETH)
		headers->original = load_be64(at + 4);
	if (flags & HAS_IMMEDIATE)
		memcpy(&headers->immediate, at, sizeof(headers->immediate));
	if (flags & HAS_IETH)
		headers->invalidate_rkey = load_be32(at);
}

bool packet_parse_network(struct rx_packet *packet, const uint8_t *frame, size_t size,
			  const uint8_t **body, uint32_t *body_size)
{
	struct cursor cursor = { frame, size };

	if (!parse_up_to_body(packet, &cursor))
		return false;
	*body = cursor.at;
	*body_size = cursor.left;
	return true;
}

bool packet_parse_unchecked(struct rx_packet *packet, const uint8_t *body, uint32_t size)
{
	if (size < sizeof(struct roce_bth) + ROCE_ICRC_SIZE)
		return false;

	const struct opcode_info *opcode = &opcode_table[body[0]];
	uint32_t covered = size - ROCE_ICRC_SIZE, pad = body[1] >> ROCE_BTH_PAD_SHIFT & 3;

	if (!opcode->header_size || body[1] & ROCE_BTH_VERSION_MASK || covered % 4 ||
	    covered < opcode->header_size + pad)
		return false;
	packet->flags = opcode->flags;
	packet->payload = body + opcode->header_size;
	packet->length = covered - opcode->header_size - pad;
	if (packet->length > (opcode->flags & HAS_PAYLOAD ? XROCE_MAX_MTU : 0))
		return false;
	read_headers(&packet->headers, body, opcode->flags);
	return true;
}

enum parse_result packet_parse_body(struct rx_packet *packet, const uint8_t *body, uint32_t size)
{
	if (!packet_parse_unchecked(packet, body, size))
		return PARSE_MALFORMED;
	return icrc_error(packet->network, packet->network_header, body, size) ? PARSE_BAD_ICRC
									       : PARSE_OK;
}

enum parse_result packet_parse(struct rx_packet *packet, const uint8_t *frame, size_t size)
{
	const uint8_t *body;
	uint32_t body_size;

	if (!packet_parse_network(packet, frame, size, &body, &body_size))
		return PARSE_MALFORMED;
	return packet_parse_body(packet, body, body_size);
}
