/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/sanitizer.h"

uint64_t sanitizer_places[ARRAY_SIZE(sanitizer_places)];
