/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One table says what each opcode carries, and drives building, parsing and checking. */
#pragma once

#include "base/util.h"
#include "xroce/roce.h"

enum opcode_flags {
	/* Extended headers, in the order in which they follow the BTH. */
	HAS_DETH = 1 << 0,
	HAS_XRCETH = 1 << 1,
	HAS_FETH = 1 << 2,
	HAS_RETH = 1 << 3,
	HAS_ATOMICETH = 1 << 4,
	HAS_AETH = 1 << 5,
	HAS_ATOMICACKETH = 1 << 6,
	HAS_IMMEDIATE = 1 << 7,
	HAS_IETH = 1 << 8,
	HAS_CNP_PADDING = 1 << 9,
	HAS_PAYLOAD = 1 << 10,

	STARTS_MESSAGE = 1 << 11,
	ENDS_MESSAGE = 1 << 12,

	IS_SEND = 1 << 13,
	IS_WRITE = 1 << 14,
	IS_READ = 1 << 15,
	IS_ATOMIC = 1 << 16,
	IS_ATOMIC_WRITE = 1 << 17,
	IS_FLUSH = 1 << 18,
	IS_RESPONSE = 1 << 19,
	IS_RESERVED = 1 << 20, /* of a reliable service, whose responder must refuse it */
};

struct opcode_info {
	const char
		*name; /* such as "RC_SEND_FIRST"; NULL for an opcode that xroce does not speak */
	uint32_t flags;
	uint32_t header_size; /* the BTH and the extended headers; 0 if the packet is to be dropped
			       */
};

extern const struct opcode_info opcode_table[256];
