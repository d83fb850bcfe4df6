/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ethernet's CRC-32. Each call goes on from the last one's result, and the first from 0. */
#pragma once

#include "base/util.h"

uint32_t crc32_add(uint32_t crc, const void *bytes, size_t size);

/* Sums what it stored, even if the source changes meanwhile. */
uint32_t crc32_add_and_copy(uint32_t crc, void *to, const void *from, size_t size);

/*
 * A CRC is linear. If two messages differ only in four bytes that start `distance` bytes before
 * their end, then their CRCs' difference times this factor is that of the bytes, little-endian.
 */
uint32_t crc32_rewinding_factor(size_t distance);
uint32_t crc32_multiply(uint32_t a, uint32_t b);
