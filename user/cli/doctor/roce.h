/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What real RoCE packets, single and in GSO buffers, make of the path to a peer. */
#pragma once

#include "cli/doctor/target.h"

/* True if RoCE packets came back. The interface must have a device. */
bool check_roce(const struct doctor_target *target, uint32_t sgid_index, const uint8_t *dgid);
