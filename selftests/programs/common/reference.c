/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "reference.h"

#include <string.h>
#include <zlib.h>

uint32_t reference_icrc(const struct reference_packet *packet)
{
	size_t bth = reference_bth_offset(packet), headers = bth + 12;
	uint8_t masked[8 + 40 + 8 + 12], *ip = masked + 8;

	/* Eight bytes stand for InfiniBand's local header. What a router may change is all ones. */
	memset(masked, 0xff, 8);
	memcpy(ip, packet->bytes, headers);
	if (packet->ipv4) {
		ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
	} else {
		ip[0] |= 0x0f;
		ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
	}
	if (!packet->roce_v1)
		ip[bth - 2] = ip[bth - 1] = 0xff;
	ip[bth + 4] = 0xff;
	return crc32(crc32(0, masked, 8 + headers), packet->bytes + headers,
		     packet->length - headers);
}

uint16_t reference_sum(uint32_t start, const uint8_t *bytes, size_t length)
{
	uint32_t sum = start;

	for (size_t i = 0; i < length; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

static size_t udp_length(const struct reference_packet *packet)
{
	return packet->length + 4 - reference_ip_size(packet);
}

uint16_t reference_pseudo_header_sum(const struct reference_packet *packet)
{
	size_t addresses = packet->ipv4 ? 8 : 32;

	return reference_sum(17 + udp_length(packet),
			     packet->bytes + reference_ip_size(packet) - addresses, addresses);
}

uint16_t reference_udp_sum(const struct reference_packet *packet)
{
	return reference_sum(reference_pseudo_header_sum(packet),
			     packet->bytes + reference_ip_size(packet), udp_length(packet));
}
