/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the seed chooses, and what a thread can afford. A slow program has every request examined
 * and delayed. A fast one has as many as take a small share of its time.
 */
#pragma once

#include "check/checker.h"

enum expense {
	EXPENSE_CHECKSUMS,
	EXPENSE_SEARCHES,
	EXPENSE_DELAYED_SENDS,
	EXPENSE_DELAYED_ACKS,
	EXPENSE_DELAYS, /* that a poll does not cut short */
	EXPENSE_COUNT
};

#define LONGEST_DELAY (2 * MILLISECOND)

void timing_start(void);

uint32_t random_below(uint32_t limit);
/* Short times are as likely to double as long ones. */
uint64_t random_time(uint64_t least, uint64_t most);

/* Always false unless it is checking. */
bool can_afford(enum expense expense, uint64_t now);
/* In nanoseconds. It may run into debt, and a negative cost is a refund. */
void spend(enum expense expense, int64_t cost);

/* Sleeps now and then, as a thread does that has lost its CPU. */
void dawdle(void);
/* A delay of up to so long, now and then, which has been paid for. Mostly 0. */
uint64_t random_delay(uint64_t now, uint64_t most);
