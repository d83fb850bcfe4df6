/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Bringing the device up and down, as daemon_options says. These print what is wrong. */
#pragma once

#include "base/util.h"

/* On failure the interface is as it was. */
int daemon_start(void);
/* Until its owner stops it, or the interface goes away. */
bool daemon_should_run(void);
void daemon_stop(void);
