/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fault injection rules. The daemon keeps them, and it and each of its clients apply them. */
#pragma once

#include <linux/types.h>

#include "xroce/network.h"

#define XROCE_LONGEST_FAULT_TIME (1000 * 3600 * 1000000000ULL)

enum xroce_fault_action {
	/* On a packet. The first rule that picks it is the only one of these to act. */
	XROCE_FAULT_DROP,
	XROCE_FAULT_CORRUPT, /* the ICRC */
	XROCE_FAULT_DUPLICATE,
	XROCE_FAULT_REORDER, /* delayed until the next packet has passed, or for 10 ms */
	/* On the cable. They add up. */
	XROCE_FAULT_CUT,
	XROCE_FAULT_DELAY,
	XROCE_FAULT_RATE,
	/* On a device. The daemon begins and ends these. */
	XROCE_FAULT_PORT_DOWN,
	XROCE_FAULT_REMOVE,
	XROCE_FAULT_GID_CHANGE,
	XROCE_FAULT_QP_FATAL,
	XROCE_FAULT_CQ_FATAL,
	/* On a call, and on a work request. */
	XROCE_FAULT_FAIL,
	XROCE_FAULT_COMPLETE,
	XROCE_FAULT_ACTIONS
};

static inline int xroce_fault_is_on_cable(__u8 action)
{
	return action >= XROCE_FAULT_CUT && action <= XROCE_FAULT_RATE;
}

static inline int xroce_fault_is_on_device(__u8 action)
{
	return action >= XROCE_FAULT_PORT_DOWN && action <= XROCE_FAULT_CQ_FATAL;
}

enum xroce_fault_direction {
	XROCE_FAULT_TX = 1,
	XROCE_FAULT_RX = 2,
};

/* Of a rule on a device. */
enum xroce_fault_phase {
	XROCE_FAULT_WAITING,
	XROCE_FAULT_IN_FORCE,
	XROCE_FAULT_OVER,
};

/* A packet, a call or a request matches when it fits every filter. Times are in nanoseconds. */
struct xroce_fault_rule {
	__u32 id;
	__u8 slot; /* its index in struct xroce_fault_counts, which it keeps for life */
	__u8 action;
	__u8 directions;
	__u8 phase;
	/* The delay, the bits a second, the errno value or the enum ibv_wc_status. */
	__u64 amount;
	__u64 jitter;

	/* Filters. */
	__u8 opcodes[32]; /* a bit for each opcode: opcodes[op / 8] >> op % 8 */
	__u32 qpn; /* the local QP or the packet's destination QP; 0 for any */
	__u16 cm_attribute; /* the attribute ID of a CM message; 0 for any packet */
	__u16 call; /* enum xroce_call */
	struct xroce_position_set devices, peers; /* in a private network */
	__u8 peer_gid[16]; /* elsewhere; zero for any */

	/* Which matches it picks. Each is 0 when unused, and they combine. */
	__u64 starts_at; /* of CLOCK_MONOTONIC; nothing matches before */
	__u64 after; /* which the daemon makes that from */
	__u64 duration;
	__u64 skip;
	__u32 every;
	__u32 first; /* no more hits than this */
	__u64 probability; /* in units of 2^-32 */
	__u64 seed;
};

/* All of a daemon's clients write it, so that "the first n" and a rate hold over all of them. */
struct xroce_fault_counts {
	struct xroce_fault_count {
		__u64 matched;
		__u64 hits;
		__u64 skipped_until; /* the time of the first match that was not skipped, or 0 */
	} slots[XROCE_MAX_FAULT_RULES];
	/* Until when a rate rule's cable is busy, out of each device and into it. Sparse. */
	__u64 busy_until[XROCE_MAX_FAULT_RULES][XROCE_MAX_HOSTS * XROCE_MAX_RAILS][2];
};
