/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A bond's members receive for it, so their offloads matter, for as long as they are members. */
#pragma once

#include "host/interface.h"

int members_follow(const struct interface *interface);
void members_restore(void);
bool members_exist(void);
