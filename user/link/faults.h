/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fault rules, as a wrapper around any link. */
#pragma once

#include "link/link.h"

/*
 * counts must stay mapped. now is the time of the batch, for link_transmit(), or NULL for the
 * clock. Without memory, it closes inner and returns NULL.
 */
struct link *faults_wrap(struct link *inner, struct xroce_fault_counts *counts,
			 const uint64_t *now);
