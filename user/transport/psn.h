/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Packet sequence numbers, and the acknowledgement syndromes that go with them. */
#pragma once

#include "base/util.h"

/* How far to is ahead of from, in the 24 bits that are on the wire. Negative when behind. */
static inline int32_t psn_distance(uint32_t from, uint32_t to)
{
	return (int32_t)((to - from) << 8) >> 8;
}

/* An empty message still takes a packet. */
static inline uint32_t packets_for(uint32_t length, uint32_t mtu)
{
	return length ? ((length - 1) >> __builtin_ctz(mtu)) + 1 : 1;
}

enum syndrome {
	SYNDROME_KIND = 0x60,
	SYNDROME_VALUE = 0x1f,

	SYNDROME_ACK = 0x1f, /* with the credit count that means "no end-to-end credits" */
	SYNDROME_RNR = 0x20, /* plus the timer's code */
	SYNDROME_NAK = 0x60,
	NAK_SEQUENCE = 0x60,
	NAK_INVALID_REQUEST = 0x61,
	NAK_REMOTE_ACCESS = 0x62,
	NAK_REMOTE_OPERATION = 0x63,
};
