/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starting the private network of a run. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* Makes it this process's, and checks the rules. Each option may be NULL. */
void network_plan(const char *hosts, const char *devices, const char *rules);
/* Starts its daemon as a child that lasts as long as this process, and adds the rules. */
pid_t network_launch(void);
/* Moves this process, and those that it starts, to that host. */
void network_choose_host(const char *host);
