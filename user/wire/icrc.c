/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/icrc.h"

#include "base/bytes.h"
#include "wire/crc32.h"
#include "xroce/roce.h"

enum {
	LRH_SIZE = 8,
	BTH_SIZE = sizeof(struct roce_bth),
	SHORT_BODY = 256
};

uint32_t icrc_compute(enum network network, const uint8_t *network_header, const uint8_t *body,
		      uint32_t covered)
{
	uint8_t masked[LRH_SIZE + ROCE_GRH_SIZE + UDP_HEADER_SIZE + SHORT_BODY];
	uint8_t *header = masked + LRH_SIZE, *bth;

	/* RoCE has no local route header, and counts eight set bytes in its place. */
	memset(masked, 0xff, LRH_SIZE);
	if (network == NETWORK_IPV4) {
		bth = mempcpy(header, network_header, IPV4_HEADER_SIZE + UDP_HEADER_SIZE);
		header[1] = header[8] = header[10] = header[11] = 0xff; /* TOS, TTL, checksum */
	} else {
		bth = mempcpy(header, network_header, ROCE_GRH_SIZE);
		if (network == NETWORK_IPV6)
			bth = mempcpy(bth, network_header + ROCE_GRH_SIZE, UDP_HEADER_SIZE);
		header[0] |= 0x0f; /* traffic class, flow label, hop limit */
		header[1] = header[2] = header[3] = header[7] = 0xff;
	}
	if (network != NETWORK_ROCE_V1)
		bth[-2] = bth[-1] = 0xff; /* UDP checksum */

	/* A call has a fixed cost that outweighs copying a short body. */
	uint32_t copied = covered <= SHORT_BODY ? covered : BTH_SIZE;

	memcpy(bth, body, copied);
	bth[4] = 0xff; /* FECN, BECN, reserved */

	uint32_t crc = crc32_add(0, masked, bth + copied - masked);

	return copied == covered ? crc : crc32_add(crc, body + copied, covered - copied);
}

uint32_t icrc_error(enum network network, const uint8_t *network_header, const uint8_t *body,
		    uint32_t size)
{
	uint32_t covered = size - ROCE_ICRC_SIZE, icrc;

	memcpy(&icrc, body + covered, sizeof(icrc));
	return le32toh(icrc) ^ icrc_compute(network, network_header, body, covered);
}
