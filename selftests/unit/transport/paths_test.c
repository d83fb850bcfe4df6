/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Long paths, and many senders. At these rates, packets of 1 KiB or 4 KiB fill 1 Gb/s. */
#include "unit/support/bottleneck.h"
#include "unit/support/unit.h"

#define NEARBY (50 * MICROSECOND)
#define assert_above(value, limit) assert_in_range(1000 * (value), 1000 * (limit), INT32_MAX)
#define assert_below(value, limit) assert_in_range(1000 * (value), 0, 1000 * (limit))

enum {
	SMALL_PACKETS = 120000,
	LARGE_PACKETS = 30000,
	RING = 2048,
	SWITCH_QUEUE = 125
};

static struct run_figures after(struct bottleneck_settings settings, uint64_t start,
				uint64_t duration)
{
	struct bottleneck *bottleneck = bottleneck_make(settings);

	if (start)
		bottleneck_run(bottleneck, start);

	struct run_figures figures = bottleneck_run(bottleneck, duration);

	bottleneck_free(bottleneck);
	return figures;
}

static void short_path_keeps_its_small_window(NO_STATE)
{
	struct run_figures figures = after(
		(struct bottleneck_settings){
			.senders = 1, .round_trip = NEARBY, .rate = SMALL_PACKETS, .queue = RING },
		0, SECOND / 10);

	assert_above(figures.utilization, 0.95);
	assert_int_equal(figures.most_in_flight, WINDOW_SHORT_PATH);
}

static void queue_of_other_qps_is_not_taken_for_distance(NO_STATE)
{
	struct run_figures figures = after((struct bottleneck_settings){ .senders = 1,
									 .qps = 500,
									 .round_trip = NEARBY,
									 .rate = SMALL_PACKETS,
									 .queue = RING },
					   0, SECOND / 4);

	assert_above(figures.utilization, 0.95);
	assert_int_equal(figures.overflows, 0);
}

static void taking_turns_on_a_cpu_does_not_overrun_the_ring(NO_STATE)
{
	struct bottleneck_settings settings = { .senders = 1,
						.round_trip = NEARBY,
						.rate = 10000000,
						.queue = RING,
						.time_slice = 2 * MILLISECOND };

	assert_int_equal(after(settings, 0, SECOND / 4).overflows, 0);
}

static void one_qp_or_many_fill_a_path_of_20_ms(NO_STATE)
{
	for (uint32_t qps = 1; qps <= 16; qps *= 16) {
		struct bottleneck_settings settings = { .senders = 1,
							.qps = qps,
							.round_trip = 20 * MILLISECOND,
							.rate = SMALL_PACKETS,
							.queue = 2400 };
		struct run_figures figures = after(settings, SECOND * 2 / 5, SECOND / 5);

		assert_above(figures.utilization, 0.9);
		assert_below(figures.retransmissions, 0.01);
	}
}

static void path_of_100_ms_is_filled_with_a_timeout_of_67_ms(NO_STATE)
{
	struct bottleneck_settings settings = {
		.senders = 1, .round_trip = 100 * MILLISECOND, .rate = LARGE_PACKETS, .queue = 1500
	};
	struct run_figures figures = after(settings, 3 * SECOND, SECOND);

	assert_above(figures.utilization, 0.9);
	assert_int_equal(figures.timeouts, 0);
}

static void long_path_with_a_short_queue_recovers_from_its_overflows(NO_STATE)
{
	struct bottleneck_settings settings = { .senders = 1,
						.round_trip = 20 * MILLISECOND,
						.rate = LARGE_PACKETS,
						.queue = SWITCH_QUEUE };
	struct run_figures figures = after(settings, 0, 5 * SECOND);

	assert_true(figures.overflows);
	assert_above(figures.utilization, 0.7);
	assert_below(figures.retransmissions, 0.05);
}

static void one_loss_on_a_long_path_costs_one_retransmission(NO_STATE)
{
	struct bottleneck *bottleneck =
		bottleneck_make((struct bottleneck_settings){ .senders = 1,
							      .round_trip = 20 * MILLISECOND,
							      .rate = SMALL_PACKETS,
							      .queue = 10000 });

	assert_true(bottleneck_run(bottleneck, SECOND * 2 / 5).most_in_flight > 2000);
	bottleneck->drop_next = 1;
	bottleneck_run(bottleneck, SECOND / 10);

	assert_int_equal(bottleneck->hub.b.counters.duplicate_request, 0);
	assert_true(bottleneck->hub.b.counters.out_of_seq_request > 2000);
	assert_in_range(bottleneck->hub.b.counters.out_of_seq_request, 0, 5000);
	bottleneck_free(bottleneck);
}

static void path_that_grows_longer_is_filled_again(NO_STATE)
{
	static const struct {
		uint32_t qps;
		uint64_t round_trip;
	} cases[] = { { 1, 20 * MILLISECOND }, { 2, 100 * MILLISECOND } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct bottleneck *bottleneck =
			bottleneck_make((struct bottleneck_settings){ .senders = 1,
								      .qps = cases[i].qps,
								      .round_trip = NEARBY,
								      .rate = LARGE_PACKETS,
								      .queue = RING });

		bottleneck_run(bottleneck, SECOND / 10);
		bottleneck->settings.round_trip = cases[i].round_trip;
		bottleneck_run(bottleneck, 14 * SECOND);

		struct run_figures figures = bottleneck_run(bottleneck, SECOND / 2);

		assert_true(figures.distance >= cases[i].round_trip);
		assert_above(figures.utilization, 0.9);
		assert_below(figures.retransmissions, 0.01);
		bottleneck_free(bottleneck);
	}
}

static void standing_queue_is_never_taken_for_distance(NO_STATE)
{
	for (uint32_t qps = 1; qps <= 64; qps *= 8) {
		struct bottleneck_settings settings = { .senders = 1,
							.qps = qps,
							.round_trip = NEARBY,
							.rate = LARGE_PACKETS,
							.queue = RING };
		struct run_figures figures = after(settings, 0, 6 * SECOND);

		assert_above(figures.utilization, 0.95);
		assert_in_range(figures.distance, NEARBY, MILLISECOND / 2);
	}
}

static void random_loss_is_not_taken_for_many_senders(NO_STATE)
{
	struct bottleneck_settings settings = { .senders = 1,
						.round_trip = 30 * MICROSECOND,
						.rate = SMALL_PACKETS,
						.queue = RING,
						.drop_one_in = 20 };

	assert_above(after(settings, 0, SECOND / 4).utilization, 0.6);
}

static void reordering_is_not_taken_for_many_senders(NO_STATE)
{
	struct bottleneck_settings settings = { .senders = 1,
						.round_trip = 9 * MILLISECOND,
						.rate = SMALL_PACKETS,
						.queue = RING,
						.jitter = 2 * MILLISECOND };

	/* Four packets each round trip. */
	assert_true(after(settings, 0, 2 * SECOND).utilization * SMALL_PACKETS > 400);
}

/* The largest share against the smallest, over starts that differ. */
struct spread {
	double mean, worst;
};

static struct spread spread_of_shares(uint32_t senders)
{
	const uint32_t starts = 4;
	struct spread spread = { 0 };

	for (uint32_t i = 0; i < starts; i++) {
		struct bottleneck_settings settings = { .senders = senders,
							.round_trip = NEARBY,
							.rate = LARGE_PACKETS,
							.queue = SWITCH_QUEUE,
							.stagger = (7 + i) * MILLISECOND };
		struct run_figures figures = after(settings, SECOND, 3 * SECOND);
		double ratio = figures.most_share / figures.least_share;

		assert_above(figures.utilization, 0.95);
		spread.mean += ratio / starts;
		spread.worst = MAX(spread.worst, ratio);
	}
	return spread;
}

static void senders_get_similar_shares(NO_STATE)
{
	struct spread of_eight = spread_of_shares(8);

	assert_below(of_eight.mean, 1.6);
	assert_below(of_eight.worst, 2);
	assert_below(spread_of_shares(16).mean, 3);
}

static void expect_few_retransmissions(uint32_t rate, uint32_t queue, uint64_t start)
{
	for (uint32_t senders = 100; senders <= 250; senders += 150) {
		struct bottleneck_settings settings = {
			.senders = senders, .round_trip = NEARBY, .rate = rate, .queue = queue
		};
		struct run_figures figures = after(settings, start, start / 2);

		assert_above(figures.utilization, 0.95);
		assert_below(figures.retransmissions, 0.05);
		assert_true(figures.least_share > 0);
	}
}

static void hundreds_of_senders_share_a_ring(NO_STATE)
{
	expect_few_retransmissions(SMALL_PACKETS, RING, SECOND / 2);
}

static void hundreds_of_senders_share_a_switchs_queue(NO_STATE)
{
	expect_few_retransmissions(LARGE_PACKETS, SWITCH_QUEUE, SECOND * 3 / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_path_keeps_its_small_window),
		cmocka_unit_test(queue_of_other_qps_is_not_taken_for_distance),
		cmocka_unit_test(taking_turns_on_a_cpu_does_not_overrun_the_ring),
		cmocka_unit_test(one_qp_or_many_fill_a_path_of_20_ms),
		cmocka_unit_test(path_of_100_ms_is_filled_with_a_timeout_of_67_ms),
		cmocka_unit_test(long_path_with_a_short_queue_recovers_from_its_overflows),
		cmocka_unit_test(one_loss_on_a_long_path_costs_one_retransmission),
		cmocka_unit_test(path_that_grows_longer_is_filled_again),
		cmocka_unit_test(standing_queue_is_never_taken_for_distance),
		cmocka_unit_test(random_loss_is_not_taken_for_many_senders),
		cmocka_unit_test(reordering_is_not_taken_for_many_senders),
		cmocka_unit_test(senders_get_similar_shares),
		cmocka_unit_test(hundreds_of_senders_share_a_ring),
		cmocka_unit_test(hundreds_of_senders_share_a_switchs_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
