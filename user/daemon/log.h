/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Messages for the operator. */
#pragma once

#include "base/util.h"

/* Prints a line and returns error, so that a failure is told and passed up in one statement. */
int log_error(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* From now on, for a daemon whose terminal is gone. */
void log_to_syslog(void);
