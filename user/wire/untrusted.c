/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/untrusted.h"

bool untrusted_packet_is_sound(const struct tx_packet *packet)
{
	uint8_t frame[XROCE_MAX_FRAME];
	struct rx_packet parsed;

	if (!path_is_sound(packet->path))
		return false;

	uint32_t size = packet_write_frame(packet, frame);

	return packet_parse(&parsed, frame, size) == PARSE_OK &&
	       parsed.payload + ROCE_ICRC_SIZE == frame + size &&
	       parsed.headers.opcode == packet->headers.opcode &&
	       parsed.headers.dest_qp > ROCE_CM_QPN && parsed.network == packet->path->network;
}
