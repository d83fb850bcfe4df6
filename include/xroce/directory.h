/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the daemon tells a process of its peers on the device, for the memory link. Only the daemon
 * may say who holds a QP number, and it tells only those who already know the number.
 */
#pragma once

#include <linux/types.h>

#include "xroce/limits.h"

enum {
	/* The memory that two processes share; see link/memory/ring.h. */
	XROCE_RING_SIZE = 512 << 10,
	XROCE_RING_PAIR_SIZE = 4096 + 2 * XROCE_RING_SIZE,
};

/* A peer's number is its port's slot, below a count that tells the slot's users apart. Never 0. */
static inline __u32 xroce_peer_slot(__u32 peer)
{
	return peer % XROCE_MAX_PORTS;
}

/*
 * One word, so that the two change together, or 0. It outlasts the QP, whose last packets may still
 * be in a ring, but not the number's next use.
 */
static inline __u64 xroce_holder(__u32 peer, __u32 qpn)
{
	return (__u64)peer << 32 | qpn;
}

/* Sparse, and sealed so that only the daemon that made it can write it. */
struct xroce_directory {
	__u32 self;
	__u32 wakeup_qpn; /* steered to the process's port, and no QP's */
	__u32 capturing; /* set before a capture begins, unlike the device's description */
	/*
	 * Grows while a process with several lanes is stopped, and packets wait for this one. No
	 * order holds between lanes, so it drops the reliable requests among them: a live peer
	 * sends them again, and a dead one's cannot overwrite what came later.
	 */
	__u32 stops;
	/* By slot: the peers that it shares a ring pair with, or is offered one with. */
	__u32 peers[XROCE_MAX_PORTS];
	__u32 vacant[64]; /* by place in the last XROCE_OP_FIND_BACKLOGS: held by none of the user's
			   */
	/* By a QP number's low bits, which no two numbers in use share. */
	__u64 holders[XROCE_STEERING_SIZE];
};

struct xroce_ring_pair {
	__u32 peer;
	__u32 wakeup_qpn; /* the peer's */
	__u32 secret; /* known to the two alone */
	__u32 side; /* which ring this process writes */
};
