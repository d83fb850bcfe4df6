/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who has RoCE's UDP port in this network namespace. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False if it is free. */
bool udp_port_find_user(uid_t *uid);
/* Such as "a program of user bob", or NULL if it is free. */
const char *udp_port_holder(void);
/* What a socket device that lacks the port can still do, and the way out. */
const char *udp_port_trouble(const char *device);
