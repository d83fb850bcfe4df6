/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Taking apart a GSO buffer that has arrived whole. Nothing in it says how long its packets are. */
#pragma once

#include "wire/packet.h"

/* Gets each packet in turn. Unless the result is PARSE_OK, the packet holds nothing of use. */
typedef void packet_handler(void *context, enum parse_result result,
			    const struct rx_packet *packet);

/* As packet_parse(), for a frame whose stamp may say may_be_gso. Returns its number of packets. */
unsigned int frame_unpack(const uint8_t *frame, size_t size, packet_handler *handler,
			  void *context);

/* The nth body starts nth * step bytes after the first. */
struct borders {
	uint32_t step, count; /* 0 for a frame of one packet */
	uint32_t sizes[XROCE_MAX_GSO_PACKETS];
};

/* The frame needs no stamp. */
void frame_find_borders(const uint8_t *frame, size_t size, struct borders *borders);
