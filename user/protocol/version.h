/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What two builds must have in common to share messages, memory, maps or a state file. */
#pragma once

#include "base/util.h"
#include "xroce/protocol.h"

/* XROCE_VERSION, a plus sign, and a digest of every file that could define such a layout. */
extern const char protocol_version[XROCE_VERSION_SIZE];

bool protocol_version_is_ours(const char version[XROCE_VERSION_SIZE]);
