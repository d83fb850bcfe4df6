/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The wrapper that stands for a bad cable: it loses packets, and holds them for their delay and
 * their turn at a rate. The fault rules put it under themselves once a rule needs it.
 */
#pragma once

#include "link/fault_rules.h"
#include "link/link.h"

/* The rules and the time are the caller's. Without memory, it closes inner and returns NULL. */
struct link *cable_wrap(struct link *inner, const struct fault_rules *rules, const uint64_t *now);

bool cable_is_needed(const struct fault_rules *rules);
