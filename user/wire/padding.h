/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Segmentation needs packets of one size, but a message's first packet has more headers than the
 * rest, and its last may be short. In a GSO buffer that will not be split, each gets a slot with
 * room for the longest. Zeros fill what is left, up to a last word that gives the body's size.
 */
#pragma once

#include "wire/path.h"
#include "xroce/limits.h"
#include "xroce/roce.h"

enum {
	PADDED_OVERHEAD = XROCE_MTU_OVERHEAD - ROCE_GRH_SIZE - UDP_HEADER_SIZE
};

void padding_fill(uint8_t *slot, uint32_t body_size, uint32_t slot_size);

/*
 * The size of the body in a slot that looks padded, and otherwise the slot's. An ICRC may by chance
 * look like a size, so the packet's own must confirm it.
 */
uint32_t padding_strip(const uint8_t *slot, uint32_t slot_size);
