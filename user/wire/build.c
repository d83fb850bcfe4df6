/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/bytes.h"
#include "base/user_memory.h"
#include "wire/crc32.h"
#include "wire/icrc.h"
#include "wire/packet.h"

static uint8_t *write_rare_headers(uint8_t *at, const struct headers *headers, uint32_t flags)
{
	uint32_t selectivity = headers->selectivity & ROCE_FETH_SELECTIVITY_MASK;

	if (flags & HAS_XRCETH)
		at = store_be32(at, headers->srq_number & ROCE_QPN_MASK);
	if (flags & HAS_FETH)
		at = store_be32(at, selectivity << ROCE_FETH_SELECTIVITY_SHIFT |
					    (headers->placement & ROCE_FETH_PLACEMENT_MASK));
	return at;
}

static uint8_t *write_headers(uint8_t *at, const struct headers *headers, uint32_t pad)
{
	uint32_t flags = opcode_table[headers->opcode].flags;
	bool notification = flags & HAS_CNP_PADDING;
	uint32_t whole = headers->gets_whole_gso ? UINT32_MAX : 0;

	*at++ = headers->opcode;
	*at++ = (headers->solicited ? ROCE_BTH_SOLICITED : 0) |
		(notification ? 0 : ROCE_BTH_MIG_REQ) | pad << ROCE_BTH_PAD_SHIFT;
	at = store_be16(at, headers->pkey);
	at = store_be32(at, (headers->dest_qp & ROCE_QPN_MASK) |
				    (notification ? ROCE_BTH_BECN : 0) |
				    (whole & XROCE_WHOLE_IN_QP_WORD));
	at = store_be32(at, (headers->psn & ROCE_PSN_MASK) |
				    (headers->ack_request ? ROCE_BTH_ACK_REQUEST : 0) |
				    (whole & XROCE_WHOLE_IN_PSN_WORD));

	if (flags & HAS_DETH) {
		at = store_be32(at, headers->qkey);
		at = store_be32(at, headers->source_qp & ROCE_QPN_MASK);
	}
	if (unlikely(flags & (HAS_XRCETH | HAS_FETH)))
		at = write_rare_headers(at, headers, flags);
	if (flags & (HAS_RETH | HAS_ATOMICETH)) {
		at = store_be64(at, headers->address);
		at = store_be32(at, headers->rkey);
	}
	if (flags & HAS_RETH)
		at = store_be32(at, headers->dma_length);
	if (flags & HAS_ATOMICETH) {
		at = store_be64(at, headers->swap_or_add);
		at = store_be64(at, headers->compare);
	}
	if (flags & HAS_AETH)
		at = store_be32(at,
				(uint32_t)headers->syndrome << 24 | (headers->msn & ROCE_PSN_MASK));
	if (flags & HAS_ATOMICACKETH)
		at = store_be64(at, headers->original);
	if (flags & HAS_IMMEDIATE)
		at = mempcpy(at, &headers->immediate, sizeof(headers->immediate));
	if (flags & HAS_IETH)
		at = store_be32(at, headers->invalidate_rkey);
	if (notification)
		at = store_be64(store_be64(at, 0), 0);
	return at;
}

enum {
	SHORT_PAYLOAD = 128
};

void packet_write_headers(const struct tx_packet *packet, uint8_t *body)
{
	write_headers(body, &packet->headers, -packet->length & 3);
}

struct body {
	const struct tx_packet *packet;
	uint8_t *start;
	uint16_t ip_id;
};

static void write_body(void *argument)
{
	const struct body *body = argument;
	const struct tx_packet *packet = body->packet;
	const struct path *path = packet->path;
	uint32_t pad = -packet->length & 3;
	uint8_t *at = write_headers(body->start, &packet->headers, pad);
	uint8_t header[PATH_MAX_HEADER];

	path_write_invariants(path, header, packet_body_size(packet), body->ip_id);

	uint32_t i = 0;

	/* A call for the CRC costs more than so few bytes, so they share the headers'. */
	for (; packet->length <= SHORT_PAYLOAD && i < packet->payload_count; i++)
		at = mempcpy(at, packet->payload[i].iov_base, packet->payload[i].iov_len);

	uint32_t icrc = icrc_compute(path->network, header + path->network_offset, body->start,
				     at - body->start);

	/* In one pass, which also keeps the ICRC right if the program writes while a peer reads. */
	for (; i < packet->payload_count; i++) {
		const struct iovec *piece = &packet->payload[i];

		icrc = crc32_add_and_copy(icrc, at, piece->iov_base, piece->iov_len);
		at += piece->iov_len;
	}
	store_be32(at, 0);
	icrc = htole32(crc32_add(icrc, at, pad) ^ (packet->spoil_icrc ? 0xff000000 : 0));
	memcpy(at + pad, &icrc, sizeof(icrc));
}

bool packet_write_body(const struct tx_packet *packet, uint8_t *body, uint16_t ip_id)
{
	return user_memory_try(write_body, &(struct body){ packet, body, ip_id }, packet->payload,
			       packet->payload_count);
}

uint32_t packet_write_frame(const struct tx_packet *packet, uint8_t *frame)
{
	const struct path *path = packet->path;
	uint32_t body_size = packet_body_size(packet);

	if (!packet_write_body(packet, frame + path->header_size, 0))
		return 0;
	path_write_header(path, frame, body_size, 0);
	if (packet->udp_checksum && path->network != NETWORK_ROCE_V1)
		path_write_udp_checksum(path, frame, body_size);
	return path->header_size + body_size;
}
