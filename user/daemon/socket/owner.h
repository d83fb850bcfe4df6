/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The one user of a socket device, and the addresses that are theirs. These print what is wrong. */
#pragma once

#include "base/util.h"
#include "xroce/limits.h"

/* Under sudo it becomes the caller, unless the device is automatic. It keeps no capability. */
int owner_become(void);

/* Takes the user's one place in this network namespace, and picks the device's name. */
int owner_claim(char name[XROCE_NAME_SIZE]);
int owner_listen(const char *name, int *fd);
/* At an address that needs no claim. It prints nothing. */
int owner_listen_at(const char *path, int *fd);
/* For a standby, which would otherwise learn of it when it has taken over. */
int owner_check_limits(void);
/* For the automatic device. EEXIST, with no message: this confinement has a daemon already. */
int owner_listen_for_runs(int *fd);
