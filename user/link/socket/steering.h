/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which socket gets a packet. A device's sockets share one UDP port, and a classic BPF program
 * picks among them. It has no maps, so a QP number itself says the socket's slot: times an odd
 * number, the scramble, it has the slot in its top bits. The program is never replaced, since Linux
 * may free the old one while a packet is still in it.
 */
#pragma once

#include "base/util.h"
#include "xroce/roce.h"

enum {
	STEERING_SLOTS = 512,
	STEERING_SHIFT = 15,
	DAEMON_SLOT = 0,
	/*
	 * On a port with fewer, Linux's early demux steers IPv4 multicast that only one socket
	 * hears as if it were unicast, and so mostly to another socket.
	 */
	STEERING_FEWEST_SOCKETS = 11
};

_Static_assert(STEERING_SLOTS << STEERING_SHIFT == ROCE_QPN_MASK + 1, "a slot is a QPN's top bits");

static inline uint32_t steering_slot(uint32_t scramble, uint32_t qpn)
{
	return qpn == ROCE_CM_QPN ? DAEMON_SLOT
				  : (qpn * scramble & ROCE_QPN_MASK) >> STEERING_SHIFT;
}

/* One of the slot's numbers, picked by the random bits. */
uint32_t steering_qpn(uint32_t scramble, uint32_t slot, uint32_t random);

/* Sets the program of the socket's group. Returns 0 or an errno value. */
int steering_attach(int socket, uint32_t scramble);
