/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The verbs and the connection manager give an MTU as a code, from 1 for 256 bytes. */
#pragma once

#include <stdint.h>

static inline uint32_t mtu_bytes(unsigned int code)
{
	return 128U << code;
}

static inline unsigned int mtu_code(uint32_t bytes)
{
	return __builtin_ctz(bytes / 128);
}
