/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ICRC and the UDP checksum, straight from their specifications and apart from xroce's code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From the IP header or the GRH up to the ICRC. */
struct reference_packet {
	const uint8_t *bytes;
	size_t length;
	bool ipv4, roce_v1;
};

static inline size_t reference_ip_size(const struct reference_packet *packet)
{
	return packet->ipv4 ? 20 : 40;
}

static inline size_t reference_bth_offset(const struct reference_packet *packet)
{
	return reference_ip_size(packet) + (packet->roce_v1 ? 0 : 8);
}

/* It goes on the wire with its lowest byte first. */
uint32_t reference_icrc(const struct reference_packet *packet);

/* Ones' complement sums, in host order and not yet inverted. */
uint16_t reference_sum(uint32_t start, const uint8_t *bytes, size_t length);
uint16_t reference_pseudo_header_sum(const struct reference_packet *packet);
/* Over the pseudo-header and the whole datagram, ICRC included. */
uint16_t reference_udp_sum(const struct reference_packet *packet);
