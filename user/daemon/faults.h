/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fault rules. Clients apply most; the daemon keeps them, and begins and ends a device's. */
#pragma once

#include "base/util.h"
#include "xroce/protocol.h"

struct fault_counts {
	int fd;
	struct xroce_fault_counts *shared;
};

extern struct fault_counts fault_counts;

int faults_start(void);
void faults_stop(void);
/* Takes up the rules in the saved state. */
void faults_adopt(void);
int fault_add(const struct xroce_fault_rule *rule, struct xroce_reply *reply);
int fault_clear(__u32 id, struct xroce_reply *reply);
/* The errno value that a rule fails the call with, or 0. */
int fault_try_call(const struct xroce_device_info *info, uint32_t call);
