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
/* A device's failure may have had the packets that it waited for. */
void faults_review_soon(void *context);
int fault_add(const struct xroce_fault_rule *rule, struct xroce_reply *reply);
int fault_clear(__u32 id, struct xroce_reply *reply);
/* The errno value that a rule fails the call with, or 0. */
int fault_try_call(const struct xroce_device_info *info, uint32_t call);
/* Whether rules keep a served device from that QP on the other, one way or both. */
bool faults_sever(unsigned int one, unsigned int other, uint32_t qpn);
