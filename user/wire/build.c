/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/bytes.h"
#include "base/user_memory.h"
#include "wire/icrc.h"
#include "wire/packet.h"

static uint8_t *write_headers(uint8_t *at, const struct headers *headers, uint32_t pad)
{
	uint32_t flags = opcode_table[headers->opcode].flags;
	bool notification = flags & HAS_CNP_PADDING;

	*at++ = headers->opcode;
	*at++ = (headers->solicited ? ROCE_BTH_SOLICITED : 0) |
		(notification ? 0 : ROCE_BTH_MIG_REQ) | pad << ROCE_BTH_PAD_SHIFT;
	at = store_be16(at, headers->pkey);
	at = store_be32(at,
			(headers->dest_qp & ROCE_QPN_MASK) | (notification ? ROCE_BTH_BECN : 0));
	at = store_be32(at, (headers->psn & ROCE_PSN_MASK) |
				    (headers->ack_request ? ROCE_BTH_ACK_REQUEST : 0));

	if (flags & HAS_DETH) {
		at = store_be32(at, headers->qkey);
		at = store_be32(at, headers->source_qp & ROCE_QPN_MASK);
	}
	if (flags & HAS_XRCETH)
		at = store_be32(at, headers->srq_number & ROCE_QPN_MASK);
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

bool packet_write_body(const struct tx_packet *packet, uint8_t *body, uint16_t ip_id)
{
	const struct path *path = packet->path;
	uint32_t pad = -packet->length & 3;
	uint8_t *at = write_headers(body, &packet->headers, pad);
	uint8_t header[PATH_MAX_HEADER];

	for (uint32_t i = 0; i < packet->payload_count; i++) {
		if (!user_memory_copy(at, packet->payload[i].iov_base, packet->payload[i].iov_len))
			return false;
		at += packet->payload[i].iov_len;
	}
	store_be32(at, 0);
	at += pad;

	/* Over our copy, since the program may change its buffer while a peer reads it. */
	path_write_header(path, header, at - body + ROCE_ICRC_SIZE, ip_id);

	uint32_t icrc = htole32(
		icrc_compute(path->network, header + path->network_offset, body, at - body));

	memcpy(at, &icrc, sizeof(icrc));
	return true;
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
