/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* XROCE_LOG=debug says why a call was refused or a QP failed. The library is otherwise silent. */
#pragma once

#include <errno.h>

__attribute__((format(printf, 2, 3))) void log_debug(const char *where, const char *format, ...);

/* Each logs the reason under the calling function's name and sets errno. */
__attribute__((format(printf, 3, 4))) void log_refusal(const char *where, int error,
						       const char *format, ...);
#define refuse(error, ...) (log_refusal(__func__, error, __VA_ARGS__), error)
#define refuse_null(error, ...) (log_refusal(__func__, error, __VA_ARGS__), NULL)
#define refuse_minus_one(error, ...) (log_refusal(__func__, error, __VA_ARGS__), -1)
