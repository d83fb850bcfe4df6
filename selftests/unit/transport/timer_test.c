/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/timer.h"

#include "unit/support/seeded.h"
#include "unit/support/unit.h"

#define TICK (UINT64_C(1) << TIMER_TICK_SHIFT)

static void timers_expire_once_never_early_and_at_most_a_tick_late(NO_STATE)
{
	static struct timer_wheel wheel;
	struct timer timers[64], *timer;
	uint64_t deadlines[ARRAY_SIZE(timers)], now = SECOND, random = 1;

	timer_wheel_init(&wheel);
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++) {
		list_init(&timers[i].link);
		deadlines[i] = NEVER;
	}
	for (int step = 0; step < 100000; step++) {
		uint32_t which = seeded_below(&random, ARRAY_SIZE(timers));
		/* From within this tick to many turns of the wheel ahead. */
		uint32_t span = 1U << seeded_below(&random, 31);

		deadlines[which] =
			seeded_one_in(&random, 8) ? NEVER : now + seeded_below(&random, span);
		timer_set(&wheel, &timers[which], now, deadlines[which]);
		now += seeded_below(&random, seeded_one_in(&random, 100) ? SECOND : 2 * TICK);

		while ((timer = timer_wheel_expire(&wheel, now))) {
			assert_true(deadlines[timer - timers] <= now);
			deadlines[timer - timers] = NEVER;
		}

		uint64_t earliest = NEVER, wake = timer_wheel_deadline(&wheel);

		for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
			earliest = MIN(earliest, deadlines[i]);
		assert_true(earliest == NEVER ? wake == NEVER
					      : now < wake && wake <= earliest + TICK);
	}
}

static void sleeper_who_follows_the_wheel_wakes_once_a_turn(NO_STATE)
{
	static struct timer_wheel wheel;
	struct timer timer;
	uint64_t now = SECOND, wakes = 0;

	timer_wheel_init(&wheel);
	list_init(&timer.link);
	timer_set(&wheel, &timer, now, 11 * SECOND);
	for (; !timer_wheel_expire(&wheel, now); wakes++)
		now = timer_wheel_deadline(&wheel);

	assert_in_range(now, 11 * SECOND, 11 * SECOND + TICK);
	assert_in_range(wakes, 1, 10 * SECOND / ((TIMER_SLOTS - 2) * TICK) + 1);
	assert_true(timer_wheel_deadline(&wheel) == NEVER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timers_expire_once_never_early_and_at_most_a_tick_late),
		cmocka_unit_test(sleeper_who_follows_the_wheel_wakes_once_a_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
