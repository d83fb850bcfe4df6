/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Taking apart a train that has arrived whole. Nothing in it says how long its packets are. */
#pragma once

#include "wire/packet.h"

/* Gets each packet in turn. Unless the result is PARSE_OK, the packet holds nothing of use. */
typedef void packet_handler(void *context, enum parse_result result,
			    const struct rx_packet *packet);

/* As packet_parse(), for a frame whose stamp may say may_be_train. Returns its number of packets.
 */
unsigned int frame_unpack(const uint8_t *frame, size_t size, packet_handler *handler,
			  void *context);

/* The size of each body but the last, or 0 if it is one packet. The frame needs no stamp. */
uint32_t frame_find_step(const uint8_t *frame, size_t size);
