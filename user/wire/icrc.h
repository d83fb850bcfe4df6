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

/* Keeps what was worked out for the last size. It starts zeroed. */
struct icrc_solver {
	uint32_t size, factor;
};

/*
 * For a receiver that had to guess a packet's IPv4 ID and flags. Puts those into the header that
 * explain the ICRC's error, unless no unfragmented packet has such flags. They are 17 free bits, so
 * one damaged packet in 32,768 passes.
 */
bool icrc_solve(struct icrc_solver *solver, uint8_t *ipv4_header, uint32_t body_size,
		uint32_t error);
