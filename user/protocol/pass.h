/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The secret that admits a process to root's socket device after it has become another user. It
 * comes down from `xroce run` in the environment.
 */
#pragma once

#include "base/util.h"
#include "xroce/protocol.h"

#define PASS_VARIABLE "XROCE_PASS"

/* Zero if the process got none. */
extern struct xroce_pass inherited_pass;

static inline bool pass_is_set(const struct xroce_pass *pass)
{
	return pass->words[0] || pass->words[1];
}

/* Sets the variable. */
void pass_hand_down(const struct xroce_pass *pass);
