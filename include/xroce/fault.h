/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fault injection rules. The daemon keeps them, and every link on the device applies them. */
#pragma once

#include <linux/types.h>

#include "xroce/limits.h"

enum xroce_fault_action {
	XROCE_FAULT_DROP,
	XROCE_FAULT_CORRUPT, /* the ICRC */
	XROCE_FAULT_DUPLICATE,
	XROCE_FAULT_REORDER, /* held until the next packet has passed, or for 10 ms */
};

enum xroce_fault_direction {
	XROCE_FAULT_TX = 1,
	XROCE_FAULT_RX = 2,
};

/* A packet matches when it fits every filter. The first rule that picks it acts on it. */
struct xroce_fault_rule {
	__u32 id;
	__u8 slot; /* its index in struct xroce_fault_counts, which it keeps for life */
	__u8 action;
	__u8 directions;
	__u8 zero;
	/* Filters. */
	__u8 opcodes[32]; /* a bit for each opcode: opcodes[op / 8] >> op % 8 */
	__u32 qpn; /* the local QP or the packet's destination QP; 0 for any */
	__u32 cm_attribute; /* the attribute ID of a CM message; 0 for any packet */
	/* Which matching packets it picks. Each is 0 when unused, and they combine. */
	__u32 every;
	__u32 first; /* no more hits than this */
	__u64 probability; /* in units of 2^-32 */
	__u64 seed;
};

/* One page that all of a device's clients write, so that "the first n" holds device-wide. */
struct xroce_fault_counts {
	struct {
		__u64 matched;
		__u64 hits;
	} slots[XROCE_MAX_FAULT_RULES];
};
