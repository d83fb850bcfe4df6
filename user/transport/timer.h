/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A timing wheel: arming, cancelling and expiring take constant time however many timers exist. */
#pragma once

#include "base/list.h"

enum {
	TIMER_SLOTS = 512,
	TIMER_TICK_SHIFT = 16
};

struct timer {
	struct list link;
	uint64_t deadline;
	uint32_t slot;
};

struct timer_wheel {
	uint64_t tick; /* all up to this one have been expired */
	uint32_t armed;
	uint64_t occupied[TIMER_SLOTS / 64];
	struct list slots[TIMER_SLOTS];
};

void timer_wheel_init(struct timer_wheel *wheel);

/* NEVER cancels. A timer expires at most one tick late, and never early. */
void timer_set(struct timer_wheel *wheel, struct timer *timer, uint64_t now, uint64_t deadline);

/* Disarms and returns a timer that is due, or NULL. */
struct timer *timer_wheel_expire(struct timer_wheel *wheel, uint64_t now);

/* When timer_wheel_expire() next has work, or NEVER. */
uint64_t timer_wheel_deadline(const struct timer_wheel *wheel);
