/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The order and the lengths of the responses that a requester takes. The test plays the peer. */
#include "unit/support/pair.h"

enum {
	FIRST = ROCE_READ_RESPONSE_FIRST,
	MIDDLE = ROCE_READ_RESPONSE_MIDDLE,
	LAST = ROCE_READ_RESPONSE_LAST,
	ONLY = ROCE_READ_RESPONSE_ONLY,
};

static const uint8_t opcodes[] = { FIRST, MIDDLE, LAST, ONLY };

/* None of a's requests arrives, and a may be more than a part ahead. */
static void ask(struct pair *pair, enum ibv_wr_opcode opcode, uint32_t length)
{
	connect_qps(pair, IBV_QPT_RC);
	widen_window(&pair->a);
	pair->rule_count = 0;
	add_rule(pair, (struct rule){ DROPPED, ROCE_READ_REQUEST, .count = UNLIMITED });
	add_rule(pair, (struct rule){ DROPPED, ROCE_FETCH_ADD, .count = UNLIMITED });
	post(&pair->a, opcode, length);
	run_for(pair, LATENCY);
}

static void answer(struct pair *pair, uint8_t opcode, uint32_t psn, uint32_t length)
{
	forge(&pair->b, (struct headers){ .opcode = opcode, .psn = psn }, length);
	run_for(pair, 2 * LATENCY);
}

static uint8_t right_opcode(uint32_t psn, uint32_t packets)
{
	bool last = psn + 1 == packets || (psn + 1) % READ_PART_PACKETS == 0;

	if (psn % READ_PART_PACKETS)
		return last ? LAST : MIDDLE;
	return last ? ONLY : FIRST;
}

static void expect_outcome(struct pair *pair, bool good)
{
	expect_status(pair->a.send_cq, good ? IBV_WC_SUCCESS : IBV_WC_BAD_RESP_ERR);
}

static void each_place_in_a_read_takes_one_opcode(void **state)
{
	static const struct {
		uint32_t packets, psn;
	} places[] = { { 1, 0 },   { 3, 0 },   { 3, 1 },   { 3, 2 },
		       { 65, 63 }, { 65, 64 }, { 66, 64 }, { 66, 65 } };

	for (size_t i = 0; i < ARRAY_SIZE(places) * ARRAY_SIZE(opcodes); i++) {
		uint32_t packets = places[i / 4].packets, at = places[i / 4].psn;

		ask(*state, IBV_WR_RDMA_READ, packets * MTU);
		for (uint32_t psn = 0; psn < packets; psn++)
			answer(*state, psn == at ? opcodes[i % 4] : right_opcode(psn, packets), psn,
			       MTU);
		expect_outcome(*state, opcodes[i % 4] == right_opcode(at, packets));
	}
}

static void each_response_has_one_right_length(void **state)
{
	for (uint32_t i = 0; i < 3 * 3; i++) {
		ask(*state, IBV_WR_RDMA_READ, 2 * MTU + 100);
		for (uint32_t psn = 0; psn < 3; psn++)
			answer(*state, right_opcode(psn, 3), psn,
			       (psn < 2 ? MTU : 100) + (psn == i / 3 ? i % 3 - 1 : 0));
		expect_outcome(*state, i % 3 == 1);
	}
}

/* Soft-RoCE goes on as if it had not been interrupted, and others start anew. */
static void a_repair_may_start_and_end_in_the_middle(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		ask(*state, IBV_WR_RDMA_READ, 4 * MTU);
		answer(*state, FIRST, 0, MTU);
		answer(*state, MIDDLE, 2, MTU);
		answer(*state, LAST, 3, MTU);
		answer(*state, opcodes[i], 1, MTU);
		expect_outcome(*state, true);
	}
}

static void a_repair_excuses_no_other_response(void **state)
{
	static const uint8_t wrong[][2] = {
		{ FIRST, LAST }, { LAST, LAST }, { MIDDLE, MIDDLE }, { MIDDLE, ONLY }
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		ask(*state, IBV_WR_RDMA_READ, 4 * MTU);
		answer(*state, FIRST, 0, MTU);
		answer(*state, wrong[i][0], 2, MTU);
		answer(*state, wrong[i][1], 3, MTU);
		answer(*state, ONLY, 1, MTU);
		expect_outcome(*state, false);
	}
}

static void a_response_with_data_cannot_be_a_nak(void **state)
{
	struct pair *pair = *state;

	for (int atomic = 0; atomic < 2; atomic++) {
		ask(pair, atomic ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_RDMA_READ, 8);
		forge(&pair->b,
		      (struct headers){ .opcode = atomic ? ROCE_ATOMIC_ACK : ONLY,
					.syndrome = NAK_SEQUENCE },
		      atomic ? 0 : 8);
		run_for(pair, 2 * LATENCY);
		expect_outcome(pair, false);
		expect_untouched(&pair->a);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		pair_test(each_place_in_a_read_takes_one_opcode),
		pair_test(each_response_has_one_right_length),
		pair_test(a_repair_may_start_and_end_in_the_middle),
		pair_test(a_repair_excuses_no_other_response),
		pair_test(a_response_with_data_cannot_be_a_nak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
