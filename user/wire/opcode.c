/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "wire/opcode.h"

#define HEADER_SIZE(flags)                                                                       \
	(12 + 8 * !!((flags)&HAS_DETH) + 4 * !!((flags)&HAS_XRCETH) + 4 * !!((flags)&HAS_FETH) + \
	 16 * !!((flags)&HAS_RETH) + 28 * !!((flags)&HAS_ATOMICETH) + 4 * !!((flags)&HAS_AETH) + \
	 8 * !!((flags)&HAS_ATOMICACKETH) + 4 * !!((flags) & (HAS_IMMEDIATE | HAS_IETH)))

#define OPCODE(service, operation, flags) \
	[ROCE_##service | ROCE_##operation] = { #service "_" #operation, flags, HEADER_SIZE(flags) }

/* Its headers are unknown, so all that follows the BTH counts as payload. */
#define RESERVED(service, operation) \
	[ROCE_##service | (operation)] = { NULL, IS_RESERVED | HAS_PAYLOAD, HEADER_SIZE(0) }

#define WHOLE (STARTS_MESSAGE | ENDS_MESSAGE)
#define SEND (IS_SEND | HAS_PAYLOAD)
#define WRITE (IS_WRITE | HAS_PAYLOAD)
#define READ_RESPONSE (IS_RESPONSE | IS_READ | HAS_PAYLOAD)

/* each: the header that every request of the service carries. */
#define CONNECTED(service, each)                                                                \
	OPCODE(service, SEND_FIRST, (each) | SEND | STARTS_MESSAGE),                            \
		OPCODE(service, SEND_MIDDLE, (each) | SEND),                                    \
		OPCODE(service, SEND_LAST, (each) | SEND | ENDS_MESSAGE),                       \
		OPCODE(service, SEND_LAST_IMM, (each) | SEND | ENDS_MESSAGE | HAS_IMMEDIATE),   \
		OPCODE(service, SEND_ONLY, (each) | SEND | WHOLE),                              \
		OPCODE(service, SEND_ONLY_IMM, (each) | SEND | WHOLE | HAS_IMMEDIATE),          \
		OPCODE(service, WRITE_FIRST, (each) | WRITE | STARTS_MESSAGE | HAS_RETH),       \
		OPCODE(service, WRITE_MIDDLE, (each) | WRITE),                                  \
		OPCODE(service, WRITE_LAST, (each) | WRITE | ENDS_MESSAGE),                     \
		OPCODE(service, WRITE_LAST_IMM, (each) | WRITE | ENDS_MESSAGE | HAS_IMMEDIATE), \
		OPCODE(service, WRITE_ONLY, (each) | WRITE | WHOLE | HAS_RETH),                 \
		OPCODE(service, WRITE_ONLY_IMM, (each) | WRITE | WHOLE | HAS_RETH | HAS_IMMEDIATE)

#define RELIABLE(service, each)                                                                  \
	CONNECTED(service, each),                                                                \
		OPCODE(service, SEND_LAST_INV, (each) | SEND | ENDS_MESSAGE | HAS_IETH),         \
		OPCODE(service, SEND_ONLY_INV, (each) | SEND | WHOLE | HAS_IETH),                \
		OPCODE(service, READ_REQUEST, (each) | IS_READ | WHOLE | HAS_RETH),              \
		OPCODE(service, COMPARE_SWAP, (each) | IS_ATOMIC | WHOLE | HAS_ATOMICETH),       \
		OPCODE(service, FETCH_ADD, (each) | IS_ATOMIC | WHOLE | HAS_ATOMICETH),          \
		OPCODE(service, FLUSH, (each) | IS_FLUSH | WHOLE | HAS_FETH | HAS_RETH),         \
		OPCODE(service, ATOMIC_WRITE,                                                    \
		       (each) | IS_ATOMIC_WRITE | WHOLE | HAS_RETH | HAS_PAYLOAD),               \
		OPCODE(service, READ_RESPONSE_FIRST, READ_RESPONSE | STARTS_MESSAGE | HAS_AETH), \
		OPCODE(service, READ_RESPONSE_MIDDLE, READ_RESPONSE),                            \
		OPCODE(service, READ_RESPONSE_LAST, READ_RESPONSE | ENDS_MESSAGE | HAS_AETH),    \
		OPCODE(service, READ_RESPONSE_ONLY, READ_RESPONSE | WHOLE | HAS_AETH),           \
		OPCODE(service, ACK, IS_RESPONSE | WHOLE | HAS_AETH),                            \
		OPCODE(service, ATOMIC_ACK,                                                      \
		       IS_RESPONSE | IS_ATOMIC | WHOLE | HAS_AETH | HAS_ATOMICACKETH),           \
		RESERVED(service, 0x15), RESERVED(service, 0x18), RESERVED(service, 0x19),       \
		RESERVED(service, 0x1a), RESERVED(service, 0x1b), RESERVED(service, 0x1e),       \
		RESERVED(service, 0x1f)

const struct opcode_info opcode_table[256] = {
	RELIABLE(RC, 0),
	RELIABLE(XRC, HAS_XRCETH),
	CONNECTED(UC, 0),
	OPCODE(UD, SEND_ONLY, HAS_DETH | SEND | WHOLE),
	OPCODE(UD, SEND_ONLY_IMM, HAS_DETH | SEND | WHOLE | HAS_IMMEDIATE),
	[ROCE_CNP] = { "CNP", HAS_CNP_PADDING, 12 + 16 },
};
