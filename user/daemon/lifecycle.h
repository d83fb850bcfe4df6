/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Bringing the device up and down, as daemon_options says. These print what is wrong. */
#pragma once

#include "base/util.h"

/* On failure the interface is as it was. */
int daemon_start(void);
/* Until root stops it, or the interface goes away. */
bool daemon_should_run(void);
void daemon_stop(void);

/* Restores the interface of a daemon that died. The name is the interface's or the device's. */
int daemon_clean_up(const char *name);
