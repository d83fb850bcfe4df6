/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Putting the programs on the interface, and leaving it as it was. These print what is wrong. */
#pragma once

#include "host/interface.h"

int attachment_make(const struct interface *interface);
/* Removes the device's files too. */
void attachment_undo(void);

/* The same for a daemon that died. The name is the interface's or the device's. */
int daemon_clean_up(const char *name);
