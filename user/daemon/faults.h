/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The device's fault rules. Links apply them; the daemon only keeps them. */
#pragma once

#include "xroce/protocol.h"

struct fault_counts {
	int fd;
	struct xroce_fault_counts *shared;
};

extern struct fault_counts fault_counts;

int faults_start(void);
/* Takes up the rules in the saved state. */
void faults_adopt(void);
int fault_add(const struct xroce_fault_rule *rule, struct xroce_reply *reply);
int fault_clear(__u32 id, struct xroce_reply *reply);
