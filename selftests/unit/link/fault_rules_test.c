/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which packets a fault rule picks. */
#include "link/fault_rules.h"

#include <string.h>

#include "unit/support/unit.h"
#include "xroce/roce.h"

static struct xroce_fault_counts counts;
static struct fault_rules rules = { .counts = &counts };
static const struct fault_subject ack = { XROCE_FAULT_TX, ROCE_ACK, .local_qp = 10, .dest_qp = 20 };

/* It matches every packet that its other fields allow. */
static struct xroce_fault_rule *add_rule(struct xroce_fault_rule rule)
{
	rule.slot = XROCE_MAX_FAULT_RULES - 1 - rules.count;
	rule.directions = XROCE_FAULT_TX | XROCE_FAULT_RX;
	memset(rule.opcodes, 0xff, sizeof(rule.opcodes));
	rules.rules[rules.count] = rule;
	return &rules.rules[rules.count++];
}

static struct xroce_fault_rule *only_rule(struct xroce_fault_rule rule)
{
	memset(&counts, 0, sizeof(counts));
	rules.count = 0;
	return add_rule(rule);
}

static int pick(struct fault_subject subject)
{
	return fault_pick(&rules, &subject);
}

/* A bit for each of the next 64 packets, from the lowest. */
static uint64_t picked(const struct fault_subject *subject)
{
	uint64_t bits = 0;

	for (int i = 0; i < 64; i++)
		bits |= (uint64_t)(pick(*subject) != FAULT_NONE) << i;
	return bits;
}

static void packet_must_fit_every_filter(NO_STATE)
{
	struct xroce_fault_rule *rule = only_rule((struct xroce_fault_rule){ 0 });

	for (rule->qpn = 10; rule->qpn <= 30; rule->qpn += 10)
		assert_int_equal(picked(&ack), rule->qpn < 30 ? UINT64_MAX : 0);
	rule->qpn = 0;
	rule->directions = XROCE_FAULT_RX;
	assert_int_equal(picked(&ack), 0);
	rule->directions = XROCE_FAULT_TX;
	rule->opcodes[ROCE_ACK / 8] &= ~(1 << ROCE_ACK % 8);
	assert_int_equal(picked(&ack), 0);
	assert_int_equal(counts.slots[rule->slot].matched, 2 * 64);
}

static void cm_attribute_is_looked_for_only_in_a_whole_header_for_qp_1(NO_STATE)
{
	uint8_t mad[18] = { [17] = 0x10 };
	struct fault_subject message = { XROCE_FAULT_RX,       ROCE_UD | ROCE_SEND_ONLY, 1, 1, mad,
					 .length = sizeof(mad) };

	only_rule((struct xroce_fault_rule){ .cm_attribute = 0x10 });
	assert_true(picked(&message));
	assert_false(picked(&ack));
	message.length--;
	assert_false(picked(&message));
	message.length++;
	mad[17]++;
	assert_false(picked(&message));
}

static void every_and_first_combine(NO_STATE)
{
	const struct xroce_fault_rule *rule =
		only_rule((struct xroce_fault_rule){ .every = 4, .first = 3 });

	assert_int_equal(picked(&ack), 0x888);
	assert_int_equal(counts.slots[rule->slot].matched, 64);
	assert_int_equal(counts.slots[rule->slot].hits, 3);
}

static void probability_is_kept_and_a_seed_repeats(NO_STATE)
{
	struct xroce_fault_rule quarter = { .probability = 1U << 30, .seed = 1 };
	const struct xroce_fault_rule *rule = only_rule(quarter);
	uint64_t pattern = picked(&ack);

	for (int i = 1; i < 1000; i++)
		picked(&ack);
	assert_in_range(counts.slots[rule->slot].hits, 15500, 16500);

	only_rule(quarter);
	assert_int_equal(picked(&ack), pattern);
	quarter.seed++;
	only_rule(quarter);
	assert_int_not_equal(picked(&ack), pattern);
	only_rule((struct xroce_fault_rule){ .probability = 1ULL << 32 });
	assert_int_equal(picked(&ack), UINT64_MAX);
}

static void first_rule_that_picks_a_packet_acts_on_it(NO_STATE)
{
	only_rule((struct xroce_fault_rule){ .action = XROCE_FAULT_CORRUPT, .first = 1 });
	add_rule((struct xroce_fault_rule){ .action = XROCE_FAULT_REORDER, .first = 1 });

	assert_int_equal(pick(ack), XROCE_FAULT_CORRUPT);
	assert_int_equal(pick(ack), XROCE_FAULT_REORDER);
	assert_int_equal(pick(ack), FAULT_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packet_must_fit_every_filter),
		cmocka_unit_test(cm_attribute_is_looked_for_only_in_a_whole_header_for_qp_1),
		cmocka_unit_test(every_and_first_combine),
		cmocka_unit_test(probability_is_kept_and_a_seed_repeats),
		cmocka_unit_test(first_rule_that_picks_a_packet_acts_on_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
