/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/contention.h"
#include "unit/support/unit.h"

static const char threads[2];
static struct contention contention;
static struct poller pollers[2];
static uint64_t now;

static int reset(NO_STATE)
{
	contention = (struct contention){ 0 };
	pollers[0] = pollers[1] = (struct poller){ 0 };
	now = 1000 * SECOND;
	return 0;
}

/* The threads take turns. Returns the number of reports. */
static int take_turns(uint64_t duration, uint64_t slice, uint64_t gap, bool share_a_cq)
{
	int reports = 0;

	for (uint64_t end = now + duration; now < end; now += gap) {
		int who = now / slice % 2;

		reports += contention_note_poll(&contention, &pollers[share_a_cq ? 0 : who],
						&threads[who], now);
	}
	return reports;
}

static void one_thread_is_no_contention(NO_STATE)
{
	assert_int_equal(take_turns(3 * SECOND, NEVER, 10 * MICROSECOND, false), 0);
}

static void threads_that_seldom_poll_or_seldom_meet_are_none_either(NO_STATE)
{
	assert_int_equal(take_turns(10 * SECOND, 2 * MILLISECOND, 2 * MILLISECOND, false), 0);
	assert_int_equal(take_turns(10 * SECOND, SECOND / 2, 100 * MICROSECOND, false), 0);
}

static void busy_threads_are_reported_once_and_own_their_cqs(NO_STATE)
{
	assert_int_equal(take_turns(SECOND / 2, 4 * MILLISECOND, 10 * MICROSECOND, false), 1);
	for (int i = 0; i < 2; i++) {
		assert_true(poller_is_active(&pollers[i], now));
		assert_true(poller_is_steady(&pollers[i], now));
		assert_false(poller_is_active(&pollers[i], now + SECOND));
	}
}

static void threads_that_take_turns_on_one_cq_never_own_it(NO_STATE)
{
	for (int i = 0; i < 100; i++) {
		take_turns(7 * MILLISECOND, 24 * MILLISECOND, 10 * MICROSECOND, true);
		assert_false(poller_is_steady(&pollers[0], now));
	}
}

static void reports_that_change_nothing_slow_to_one_a_second(NO_STATE)
{
	int reports = 0;

	while (now < 1020 * SECOND) {
		if (!take_turns(MILLISECOND, MILLISECOND, 10 * MICROSECOND, true))
			continue;
		contention_answer(&contention, now, false);
		reports++;
	}
	assert_in_range(reports, 19, 23);
	contention_answer(&contention, now, true);
	assert_int_equal(take_turns(30 * MILLISECOND, MILLISECOND, 10 * MICROSECOND, true), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(one_thread_is_no_contention, reset),
		cmocka_unit_test_setup(threads_that_seldom_poll_or_seldom_meet_are_none_either,
				       reset),
		cmocka_unit_test_setup(busy_threads_are_reported_once_and_own_their_cqs, reset),
		cmocka_unit_test_setup(threads_that_take_turns_on_one_cq_never_own_it, reset),
		cmocka_unit_test_setup(reports_that_change_nothing_slow_to_one_a_second, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
