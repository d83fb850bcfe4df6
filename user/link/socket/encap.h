/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Loopback encapsulation takes a GSO buffer from one of a device's sockets to another, over IPv4,
 * with the headers that it is to arrive with. It is for all that stays on the host, which includes
 * what one process passes on to another.
 */
#pragma once

#include "wire/path.h"

enum {
	ENCAP_MARK = 0xff, /* a manufacturer's opcode */
	ENCAP_MOST_BYTES = 65000, /* of its bodies */
};

/*
 * 239.255.47.91. Encapsulated datagrams for any multicast group go to this one, on the loopback
 * interface.
 */
#define ENCAP_GROUP 0xefff2f5bU

/* The bodies follow it. */
struct encap_header {
	uint8_t mark;
	uint8_t zero;
	uint16_t segment_size;
	__be32 dest_qp; /* where a BTH has it, for steering */
	uint64_t secret; /* the device's, or else any local user could choose a packet's source */
	struct path path;
	uint32_t first_id; /* in IPv4 */
};
