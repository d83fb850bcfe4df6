/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fault rules, as a wrapper around any link. */
#pragma once

#include "link/link.h"

/* counts must stay mapped. Without memory, it closes inner and returns NULL. */
struct link *faults_wrap(struct link *inner, struct xroce_fault_counts *counts);
