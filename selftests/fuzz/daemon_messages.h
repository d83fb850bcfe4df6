/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Messages for the daemon. A script first chooses among values that mean something to it, and an
 * empty one gives a valid message. What is left of the script then changes single bytes.
 */
#pragma once

#include "script.h"
#include "xroce/cm_protocol.h"
#include "xroce/protocol.h"

#define FUZZED_ADDRESS 0xc0000201 /* 192.0.2.1, the interface's */

/* qpn: one that a client holds. */
struct xroce_request take_request(struct script *script, uint32_t op, uint32_t qpn);
struct xroce_cm_command take_cm_command(struct script *script, uint32_t op, uint32_t qpn);
