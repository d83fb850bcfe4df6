/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Saying no to a request. */
#pragma once

#include "xroce/protocol.h"

/* Fills in an error with its cause and the way out, and returns it. */
int refuse(struct xroce_reply *reply, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
