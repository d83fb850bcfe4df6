/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fault rules, as a wrapper around any link. */
#pragma once

#include "link/link.h"

struct faults_owner {
	struct xroce_fault_counts *counts; /* must stay mapped */
	const uint64_t *now; /* of the batch, for link_transmit(); NULL for the clock */
	/* As in struct fault_rules. */
	void (*tell_daemon)(void *context);
	void *context;
};

/* Without memory, it closes inner and returns NULL. */
struct link *faults_wrap(struct link *inner, struct faults_owner owner);
