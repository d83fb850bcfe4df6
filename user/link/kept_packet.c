/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/kept_packet.h"

#include <string.h>

#include "base/gid.h"
#include "base/user_memory.h"

bool keep_tx(struct kept_packet *kept, const struct tx_packet *packet)
{
	kept->payload = (struct iovec){ kept->bytes, 0 };
	for (uint32_t i = 0; i < packet->payload_count; i++) {
		const struct iovec *piece = &packet->payload[i];

		if (!user_memory_copy(kept->bytes + kept->payload.iov_len, piece->iov_base,
				      piece->iov_len))
			return false;
		kept->payload.iov_len += piece->iov_len;
	}
	kept->path = *packet->path;
	kept->tx = *packet;
	kept->tx.path = &kept->path;
	kept->tx.payload = &kept->payload;
	kept->tx.payload_count = 1;
	kept->tx.lends_payload = false;
	return true;
}

bool keep_rx(struct kept_packet *kept, const struct rx_packet *packet)
{
	kept->rx = *packet;
	kept->rx.payload = kept->bytes;
	kept->rx.source_mac = memcpy(kept->source_mac, packet->source_mac, ETH_ALEN);
	kept->rx.network_header =
		memcpy(kept->network_header, packet->network_header, network_header_size(packet));
	return packet->length <= sizeof(kept->bytes) &&
	       user_memory_copy(kept->bytes, packet->payload, packet->length);
}

static void set_ends(const struct fault_rules *rules, struct fault_subject *subject,
		     const uint8_t *own_gid, const uint8_t *peer_gid)
{
	subject->own =
		(struct fault_end){ own_gid, rules->position.host
						     ? rules->position
						     : xroce_position_of(rules->network, own_gid) };
	subject->peer = (struct fault_end){ .gid = peer_gid };
	if (!gid_is_multicast(peer_gid))
		subject->peer.position = xroce_position_of(rules->network, peer_gid);
}

struct fault_subject subject_of_tx(const struct fault_rules *rules, const struct tx_packet *packet,
				   uint8_t gids[2][16], uint64_t now)
{
	const struct iovec first = packet->payload_count ? packet->payload[0] : (struct iovec){ 0 };
	struct fault_subject subject = { XROCE_FAULT_TX,   packet->headers.opcode,
					 packet->local_qp, packet->headers.dest_qp,
					 first.iov_base,   first.iov_len,
					 .now = now };

	path_read_gids(packet->path, gids[0], gids[1]);
	set_ends(rules, &subject, gids[0], gids[1]);
	return subject;
}

struct fault_subject subject_of_rx(const struct fault_rules *rules, const struct rx_packet *packet,
				   uint64_t now)
{
	struct fault_subject subject = { XROCE_FAULT_RX,
					 packet->headers.opcode,
					 packet->headers.dest_qp,
					 packet->headers.dest_qp,
					 packet->payload,
					 packet->length,
					 .now = now };

	set_ends(rules, &subject, packet->dgid, packet->sgid);
	return subject;
}
