/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ethernet's CRC-32. Each call goes on from the last one's result, and the first from 0. */
#pragma once

#include "base/util.h"

uint32_t crc32_add(uint32_t crc, const void *bytes, size_t size);

/* Sums what it stored, even if the source changes meanwhile. */
uint32_t crc32_add_and_copy(uint32_t crc, void *to, const void *from, size_t size);
