/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every limit that a device reports or that two sides must agree on. */
#pragma once

enum {
	XROCE_NAME_SIZE = 16,
	XROCE_MAX_GIDS = 128,
	XROCE_MAX_FORMER_GIDS = 16,
	XROCE_MAX_FAULT_RULES = 16,
	/* Of a private network, and the devices of each. */
	XROCE_MAX_HOSTS = 64,
	XROCE_MAX_RAILS = 4,

	XROCE_MAX_DIRECT_QUEUES = 64,
	XROCE_MAX_PORTS = 1024,
	XROCE_STEERING_SIZE = 1 << 18,

	/* Payload bytes of a packet. Limits count payload, never headers. */
	XROCE_MIN_MTU = 256,
	XROCE_MAX_MTU = 4096,
	/* What an interface's MTU must hold besides: IPv6, UDP, BTH, XRCETH, RETH, ImmDt, ICRC. */
	XROCE_MTU_OVERHEAD = 40 + 8 + 12 + 4 + 16 + 4 + 4,
	XROCE_MAX_FRAME = 18 + XROCE_MTU_OVERHEAD + XROCE_MAX_MTU,
	XROCE_MAX_GSO_PACKETS = 64,
	XROCE_MAX_GSO_FRAME = 65535,

	/* Per process and device. */
	XROCE_MAX_QP = 16384,
	XROCE_MAX_CQ = 32768,
	XROCE_MAX_SRQ = 16384,
	XROCE_MAX_PD = 65536,
	XROCE_MAX_MR = 1 << 20,
	XROCE_MAX_MW = 1 << 20,
	XROCE_MAX_AH = 1 << 20,
	XROCE_MAX_DEVICE_MEMORY = 16 << 20,
	XROCE_MAX_MCAST_GROUPS = 64,
	XROCE_MAX_MCAST_QPS = 64,

	/* Per queue or work request. */
	XROCE_MAX_CQE = 1 << 20,
	XROCE_MAX_WR = 32768,
	XROCE_MAX_SGE = 32,
	XROCE_MAX_INLINE = 1024,
	XROCE_MAX_RD_ATOMIC = 128,
	XROCE_MAX_SL = 7,
};

#define XROCE_MAX_MESSAGE (1U << 31)
