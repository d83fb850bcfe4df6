/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The window's rules, one at a time. paths_test.c shows what they add up to. */
#include "transport/congestion.h"
#include "unit/support/unit.h"

#define NEARBY (50 * MICROSECOND)
#define DISTANT (20 * MILLISECOND)

struct flow {
	struct congestion cc;
	struct base_rtts *lane;
	uint8_t gid[16];
	uint64_t now;
	int64_t psn;
};

static uint32_t window(const struct flow *flow)
{
	return congestion_window(&flow->cc);
}

/* Sends whole windows, of which every packet is acknowledged. */
static void run_rounds(struct flow *flow, int rounds, uint32_t rtt)
{
	for (int i = 0; i < rounds; i++) {
		uint32_t packets = window(flow);

		congestion_sent(&flow->cc, flow->now, packets, packets);
		flow->now += rtt;
		flow->psn += packets;
		congestion_measured(&flow->cc, flow->lane, flow->gid, flow->now, rtt, true);
		congestion_acknowledged(&flow->cc, packets);
	}
}

static void decrease(struct flow *flow, enum congestion_sign sign)
{
	congestion_decrease(&flow->cc, sign, flow->psn, flow->psn + window(flow));
}

static struct flow new_flow(struct base_rtts *lane)
{
	struct flow flow = { .lane = lane, .now = SECOND };

	congestion_init(&flow.cc);
	return flow;
}

/* Past slow start, and at its largest window again. */
static struct flow settled_flow(struct base_rtts *lane)
{
	struct flow flow = new_flow(lane);

	run_rounds(&flow, 6, NEARBY);
	decrease(&flow, CONGESTION_LOSS);
	run_rounds(&flow, 20, NEARBY);
	assert_int_equal(window(&flow), WINDOW_SHORT_PATH);
	return flow;
}

static void clean_short_path_has_its_whole_window_after_six_round_trips(NO_STATE)
{
	struct flow flow = new_flow(&(struct base_rtts){ 0 });

	run_rounds(&flow, 6, NEARBY);
	assert_int_equal(window(&flow), WINDOW_SHORT_PATH);
	assert_int_equal(congestion_sent(&flow.cc, flow.now, 64, WINDOW_SHORT_PATH), 0);
}

static void delay_alone_never_shrinks_the_window_or_ends_slow_start(NO_STATE)
{
	struct flow flow = new_flow(&(struct base_rtts){ 0 });

	run_rounds(&flow, 1, NEARBY);
	run_rounds(&flow, 2, 10 * MILLISECOND);
	assert_int_equal(window(&flow), 18);
	run_rounds(&flow, 4, NEARBY);
	assert_int_equal(window(&flow), WINDOW_SHORT_PATH);
	run_rounds(&flow, 100, 10 * MILLISECOND);
	assert_int_equal(window(&flow), WINDOW_SHORT_PATH);
}

static void loss_takes_an_eighth_without_a_queue_and_half_behind_one(NO_STATE)
{
	struct flow flow = settled_flow(&(struct base_rtts){ 0 });

	decrease(&flow, CONGESTION_LOSS);
	decrease(&flow, CONGESTION_LOSS);
	assert_int_equal(window(&flow), 224);
	run_rounds(&flow, 2, NEARBY);
	assert_in_range(window(&flow), 243, 244);
	run_rounds(&flow, 2, MILLISECOND);
	assert_in_range(window(&flow), 245, 246);
	decrease(&flow, CONGESTION_LOSS);
	assert_in_range(window(&flow), 122, 123);
}

static void marks_halve_once_a_round_trip_and_slow_the_growth_that_follows(NO_STATE)
{
	struct flow flow = settled_flow(&(struct base_rtts){ 0 });

	decrease(&flow, CONGESTION_MARK);
	decrease(&flow, CONGESTION_MARK);
	assert_int_equal(window(&flow), 128);
	run_rounds(&flow, 4, NEARBY);
	assert_in_range(window(&flow), 132, 140);
}

static void window_below_a_packet_leaves_gaps(NO_STATE)
{
	struct flow flow = settled_flow(&(struct base_rtts){ 0 });

	for (int i = 0; i < 20; i++)
		decrease(&flow, CONGESTION_OVERFLOW);
	assert_int_equal(window(&flow), 1);
	assert_int_equal(congestion_sent(&flow.cc, flow.now, 1, 1), flow.now + 16 * NEARBY);
}

static void late_packet_and_timeout_cost_no_window_for_long(NO_STATE)
{
	struct flow flow = settled_flow(&(struct base_rtts){ 0 });

	decrease(&flow, CONGESTION_LOSS);
	congestion_undo(&flow.cc);
	assert_int_equal(window(&flow), WINDOW_SHORT_PATH);
	congestion_timed_out(&flow.cc);
	assert_int_equal(window(&flow), 1);
	run_rounds(&flow, 8, NEARBY);
	assert_int_equal(window(&flow), WINDOW_SHORT_PATH);
}

static void qps_share_the_base_rtt_of_one_peer_only(NO_STATE)
{
	struct base_rtts lane = { 0 };
	struct flow first = new_flow(&lane), second = first;

	run_rounds(&first, 1, NEARBY);
	run_rounds(&second, 1, DISTANT);
	assert_int_equal(congestion_charge(&second.cc, 100), 100);
	for (size_t i = 0; i < sizeof(first.gid); i++) {
		struct flow other = new_flow(&lane);

		other.gid[i] = 1;
		run_rounds(&first, 1, NEARBY);
		run_rounds(&other, 1, DISTANT);
		assert_int_equal(congestion_charge(&other.cc, 100), 10);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clean_short_path_has_its_whole_window_after_six_round_trips),
		cmocka_unit_test(delay_alone_never_shrinks_the_window_or_ends_slow_start),
		cmocka_unit_test(loss_takes_an_eighth_without_a_queue_and_half_behind_one),
		cmocka_unit_test(marks_halve_once_a_round_trip_and_slow_the_growth_that_follows),
		cmocka_unit_test(window_below_a_packet_leaves_gaps),
		cmocka_unit_test(late_packet_and_timeout_cost_no_window_for_long),
		cmocka_unit_test(qps_share_the_base_rtt_of_one_peer_only),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
