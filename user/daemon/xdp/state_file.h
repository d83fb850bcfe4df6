/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An XDP device's files under XROCE_RUN_DIR. The state is a mapped file, so it is current whenever
 * the daemon dies, and its lock tells a live daemon from a dead one.
 */
#pragma once

#include "daemon/state.h"

/* How the names of the device's veth pairs start: xroceN, whatever its own name. */
extern char veth_prefix[XROCE_NAME_SIZE];

/* These two print what is wrong. */
/* Takes over the interface's dead daemon's state, or else starts a new one. */
int state_claim(uint32_t ifindex, const char *ifname, bool *adopted);
/* Takes over the dead daemon's state that has this device or interface name, of any version. */
int state_claim_abandoned(const char *name);

/* False once someone has deleted the file. */
bool state_is_in_place(void);
/* Writes it again, without waiting for anything. EEXIST: another daemon has taken its place. */
int state_put_back(void);

void state_remove(void);
