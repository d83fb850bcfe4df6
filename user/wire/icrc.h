/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The invariant CRC: a CRC-32 over the packet, with the fields that a router may change set. */
#pragma once

#include "wire/path.h"

/*
 * covered: the body's size without the ICRC, or less, from where crc32_add() goes on. The result is
 * stored little-endian.
 */
uint32_t icrc_compute(enum network network, const uint8_t *network_header, const uint8_t *body,
		      uint32_t covered);

/* How the ICRC that a body ends in differs from the right one. */
uint32_t icrc_error(enum network network, const uint8_t *network_header, const uint8_t *body,
		    uint32_t size);
