/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Big-endian fields at any alignment. Each writer returns the place after its field. */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/util.h"

#define DEFINE_BIG_ENDIAN(bits)                                                  \
	static inline uint##bits##_t load_be##bits(const uint8_t *at)            \
	{                                                                        \
		uint##bits##_t value;                                            \
                                                                                 \
		memcpy(&value, at, sizeof(value));                               \
		return be##bits##toh(value);                                     \
	}                                                                        \
                                                                                 \
	static inline uint8_t *store_be##bits(uint8_t *at, uint##bits##_t value) \
	{                                                                        \
		value = htobe##bits(value);                                      \
		memcpy(at, &value, sizeof(value));                               \
		return at + sizeof(value);                                       \
	}

DEFINE_BIG_ENDIAN(16)
DEFINE_BIG_ENDIAN(32)
DEFINE_BIG_ENDIAN(64)
