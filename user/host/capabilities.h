/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The capabilities that a device on XDP needs. */
#pragma once

#include "base/util.h"

/* False in a user namespace, whose root may load no BPF program. */
bool capabilities_reach_the_host(void);

/* Names all that this process lacks, or gives NULL. The text lasts until the next call. */
const char *capabilities_missing(void);

/* Both return 0 or an errno value. */
int capabilities_keep_only_needed(void);
int capabilities_drop_all(void);
/* Those that reading any process's files in /proc takes, if it has them. */
int capabilities_keep_only_sight(void);
