/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whether anybody could still use the device. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* A daemon of the automatic device lasts at least as long as that process. */
void lifetime_hold(pid_t pid);
/* A private network's lasts no longer than this holds. */
bool lifetime_is_held(void);
/* Their PIDs, each after a space. */
const char *lifetime_list_holds(void);

/* Holds each process of the user that connects to this socket, and sends it a byte. */
void lifetime_accept_runs(int listener);
void lifetime_refuse_runs(void);

/* Whether a process that `xroce run` started is alive, if the device is automatic. */
bool lifetime_has_programs(void);

/* Ask each UPKEEP_INTERVAL. Where it cannot see enough of the host to tell, it says no. */
bool lifetime_is_over(bool has_clients);
/* The same, when only the programs in its own cgroup count. */
bool lifetime_of_standby_is_over(void);
