/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's own port and its link, which carry QP 1 and the last ACKs of processes that ended.
 */
#pragma once

#include "link/link.h"

/* With the fault rules, and the link inside those. */
extern struct link *own_link, *own_bare_link;

/* Prints what is wrong. */
int own_link_open(void);
void own_link_close(void);
/* Takes up the device's description. Only a test of a path has a use for GSO buffers. */
void own_link_configure(bool with_gso);

/* Takes a client's stats memfd. */
void own_link_send_delayed_acks(int stats);
