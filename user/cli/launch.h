/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starting a daemon that outlives the command. */
#pragma once

#include <sys/types.h>

#include "base/util.h"
#include "xroce/limits.h"

enum launch_outcome {
	LAUNCH_STARTED,
	LAUNCH_SERVED_BY_ANOTHER, /* it stands by, or has lost a race */
	LAUNCH_FAILED
};

/* Both wait until it is ready, and give its device's name. If it fails, it has said why. */

/* argv[0] and argv[1] are left for this to fill. Returns the command's exit status. */
int launch_daemon(const char **argv, char name[XROCE_NAME_SIZE + 1]);
/* As nobody's child, and with nothing of the caller's that a program might have set. An optional
 * one fails without a word. */
enum launch_outcome launch_automatic_daemon(char name[XROCE_NAME_SIZE + 1], bool is_optional);

/* For protocol/network.h's network, as a child. It exits if that fails. */
pid_t launch_private_daemon(void);

__attribute__((noreturn)) void become_daemon(const char **argv);
/* Exits with errno's cause, and the limit that may be behind it. */
__attribute__((noreturn)) void fail_to_start(const char *what);
