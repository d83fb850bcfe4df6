/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The Internet checksum. Sums are in memory order, so they are stored without swapping. */
#pragma once

#include <string.h>

#include "base/util.h"

static inline uint64_t checksum_add(uint64_t sum, const uint8_t *bytes, size_t size)
{
	uint32_t word;

	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sum += word;
	}
	word = 0;
	memcpy(&word, bytes, size);
	return sum + word;
}

static inline uint16_t checksum_fold(uint64_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}
