/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What fault rules and delayed ACKs do to the packets of the link that they wrap. */
#include <ctype.h>

#include "link/delayed_acks.h"
#include "unit/support/seeded.h"
#include "unit/support/sim_lane.h"

#define REORDER_PATIENCE (10 * MILLISECOND)

static uint64_t now(const struct lanes *lanes)
{
	return lanes->pair->fabric.now;
}

/*
 * A packet is known by its PSN, which is a letter. So is its payload, until the call returns. Both
 * cases of a letter come from one QP.
 */
static int transmit(struct lanes *lanes, struct headers headers, char letter)
{
	char bytes[] = { letter, letter, letter, letter };
	struct iovec payload = { bytes, headers.opcode == ROCE_SEND_ONLY ? sizeof(bytes) : 0 };

	headers.psn = (uint8_t)letter;
	headers.dest_qp = headers.dest_qp ?: qp_number(lanes->b.end->qp);
	return link_transmit(lanes->a.pump.link,
			     &(struct tx_packet){ headers, &lanes->a.end->host->to_peer.path,
						  &payload, 1, .length = payload.iov_len,
						  .local_qp = 0x100 + (uint8_t)tolower(letter) });
}

/* Capitals are SENDs, and the others ACKs. */
static void send_batch(struct lanes *lanes, const char *letters)
{
	for (; *letters; letters++) {
		struct headers headers = { *letters < 'a' ? ROCE_SEND_ONLY : ROCE_ACK,
					   .syndrome = SYNDROME_ACK };

		assert_int_equal(transmit(lanes, headers, *letters), 0);
	}
	link_flush(lanes->a.pump.link, now(lanes));
}

static void note(void *letters, const struct rx_packet *packet)
{
	for (uint32_t i = 0; i < packet->length; i++)
		assert_int_equal(packet->payload[i], packet->headers.psn);
	*strchr(letters, 0) = (char)packet->headers.psn;
}

static void expect_arrivals(struct lanes *lanes, const char *expected)
{
	char letters[128] = "";

	fabric_advance(&lanes->pair->fabric, now(lanes) + LATENCY);
	link_receive(lanes->b.pump.link, now(lanes), note, letters);
	assert_string_equal(letters, expected);
}

static struct sim_lane *add_rule_at_either_end(struct lanes *lanes, int direction,
					       struct xroce_fault_rule rule)
{
	struct sim_lane *lane = direction == XROCE_FAULT_TX ? &lanes->a : &lanes->b;

	clear_faults(&lanes->a);
	clear_faults(&lanes->b);
	memset(&lane->fault_counts, 0, sizeof(lane->fault_counts));
	rule.directions = direction;
	add_fault(lane, ANY_OPCODE, rule);
	return lane;
}

static void expect_each_second_packet_to_give(struct lanes *lanes, int action, const char *letters)
{
	for (int direction = XROCE_FAULT_TX; direction <= XROCE_FAULT_RX; direction++) {
		add_rule_at_either_end(lanes, direction,
				       (struct xroce_fault_rule){ .action = action, .every = 2 });
		send_batch(lanes, "ABCDE");
		expect_arrivals(lanes, letters);
	}
}

static void dropped_packets_are_counted_where_the_rule_is(void **state)
{
	struct lanes *lanes = *state;

	expect_each_second_packet_to_give(lanes, XROCE_FAULT_DROP, "ACE");
	assert_int_equal(lanes->pair->fabric.a.link.drop_fault_rule, 2);
	assert_int_equal(lanes->pair->fabric.b.link.drop_fault_rule, 2);
}

static void corrupt_packets_fail_the_receivers_icrc(void **state)
{
	struct lanes *lanes = *state;

	expect_each_second_packet_to_give(lanes, XROCE_FAULT_CORRUPT, "ACE");
	assert_int_equal(lanes->pair->fabric.b.link.drop_bad_icrc, 4);
}

static void duplicates_follow_their_originals(void **state)
{
	expect_each_second_packet_to_give(*state, XROCE_FAULT_DUPLICATE, "ABBCDDE");
}

static void reordered_packet_follows_the_next(void **state)
{
	expect_each_second_packet_to_give(*state, XROCE_FAULT_REORDER, "ACBED");
}

static void last_reordered_packet_goes_at_its_deadline_though_the_rule_has_gone(void **state)
{
	struct lanes *lanes = *state;

	for (int direction = XROCE_FAULT_TX; direction <= XROCE_FAULT_RX; direction++) {
		struct sim_lane *lane = add_rule_at_either_end(
			lanes, direction,
			(struct xroce_fault_rule){ .action = XROCE_FAULT_REORDER });

		send_batch(lanes, "A");
		expect_arrivals(lanes, "");
		clear_faults(lane);

		uint64_t deadline = link_deadline(lane->pump.link);

		assert_in_range(deadline - now(lanes), REORDER_PATIENCE - LATENCY,
				REORDER_PATIENCE);
		fabric_advance(&lanes->pair->fabric, deadline - 2 * LATENCY);
		send_batch(lanes, "");
		expect_arrivals(lanes, "");
		fabric_advance(&lanes->pair->fabric, deadline);
		send_batch(lanes, "");
		expect_arrivals(lanes, "A");
		assert_true(link_deadline(lane->pump.link) == NEVER);
	}
}

/* Or a rule's count would run on while the link is full, and its hits would be lost. */
static void packet_that_finds_no_room_meets_its_rule_when_it_does(void **state)
{
	struct lanes *lanes = *state;
	struct sim_lane *lane = add_rule_at_either_end(
		lanes, XROCE_FAULT_TX,
		(struct xroce_fault_rule){ .action = XROCE_FAULT_CORRUPT, .every = 2, .first = 1 });

	send_batch(lanes, "A");
	lanes->pair->fabric.a.room = 0;
	for (int i = 0; i < 3; i++)
		assert_int_equal(transmit(lanes, (struct headers){ .opcode = ROCE_SEND_ONLY }, 'B'),
				 EAGAIN);
	lanes->pair->fabric.a.room = UNLIMITED;
	send_batch(lanes, "BC");
	expect_arrivals(lanes, "AC");
	assert_int_equal(lane->fault_counts.slots[0].matched, 3);
}

static void delay_acks_of(struct lanes *lanes, const char *letters)
{
	link_delay_acks(lanes->a.pump.link, true);
	send_batch(lanes, letters);
}

/* As the daemon does it. */
static void expect_delayed(struct lanes *lanes, const char *letters)
{
	assert_int_equal(delayed_acks_send(&lanes->a.delayed_acks, &lanes->a.wire.link),
			 strlen(letters));
	link_flush(&lanes->a.wire.link, now(lanes));
	expect_arrivals(lanes, letters);
}

static void release_acks(struct lanes *lanes)
{
	link_delay_acks(lanes->a.pump.link, false);
	send_batch(lanes, "");
}

static void ack_is_delayed_and_leaves_behind_its_own_qps_packets(void **state)
{
	struct lanes *lanes = *state;

	delay_acks_of(lanes, "abC");
	expect_arrivals(lanes, "C");
	expect_delayed(lanes, "ab");
	assert_true(link_deadline(lanes->a.pump.link) == NEVER);

	send_batch(lanes, "AAD");
	expect_arrivals(lanes, "AAaD");
	expect_delayed(lanes, "b");

	link_delay_acks(lanes->a.pump.link, false);
	assert_true(link_deadline(lanes->a.pump.link) <= now(lanes));
	send_batch(lanes, "");
	expect_arrivals(lanes, "b");
	expect_delayed(lanes, "");
	assert_true(link_deadline(lanes->a.pump.link) == NEVER);
}

static void ack_waits_for_the_end_of_a_message(void **state)
{
	struct lanes *lanes = *state;

	delay_acks_of(lanes, "a");
	assert_int_equal(transmit(lanes, (struct headers){ .opcode = ROCE_SEND_FIRST }, 'A'), 0);
	send_batch(lanes, "");
	expect_arrivals(lanes, "A");
	expect_delayed(lanes, "a");
}

static void second_ack_of_a_qp_leaves_at_once_behind_the_first(void **state)
{
	struct lanes *lanes = *state;

	delay_acks_of(lanes, "a");
	delay_acks_of(lanes, "a");
	expect_arrivals(lanes, "aa");
	expect_delayed(lanes, "");
}

static void ack_that_can_join_its_qps_packets_is_not_delayed(void **state)
{
	delay_acks_of(*state, "Aa");
	expect_arrivals(*state, "Aa");
}

static void nak_is_never_delayed(void **state)
{
	struct lanes *lanes = *state;

	link_delay_acks(lanes->a.pump.link, true);
	transmit(lanes, (struct headers){ ROCE_ACK, .syndrome = SYNDROME_NAK }, 'n');
	send_batch(lanes, "");
	expect_arrivals(lanes, "n");
}

static void acks_that_find_the_table_full_leave_at_once(void **state)
{
	struct lanes *lanes = *state;

	link_delay_acks(lanes->a.pump.link, true);
	for (int i = 0; i < 64; i++)
		transmit(lanes, (struct headers){ ROCE_ACK, .syndrome = SYNDROME_ACK },
			 (char)(128 + i));
	send_batch(lanes, "ij");
	expect_arrivals(lanes, "ij");
	assert_int_equal(delayed_acks_send(&lanes->a.delayed_acks, &lanes->a.wire.link), 64);
}

static void ack_stays_delayed_while_the_link_is_full(void **state)
{
	struct lanes *lanes = *state;

	delay_acks_of(lanes, "ab");
	lanes->pair->fabric.a.room = 1;
	release_acks(lanes);
	assert_true(link_deadline(lanes->a.pump.link) == now(lanes) + LINK_RETRY);
	expect_arrivals(lanes, "a");

	lanes->pair->fabric.a.room = UNLIMITED;
	expect_delayed(lanes, "b");
	send_batch(lanes, "");
	expect_arrivals(lanes, "b");
}

static void delayed_ack_meets_the_fault_rules(void **state)
{
	struct lanes *lanes = *state;

	add_fault(&lanes->a, ROCE_ACK, (struct xroce_fault_rule){ .directions = XROCE_FAULT_TX });
	delay_acks_of(lanes, "a");
	send_batch(lanes, "A");
	expect_arrivals(lanes, "A");
	assert_int_equal(lanes->pair->fabric.a.link.drop_fault_rule, 1);
}

static void expect_only_an_ack(__attribute__((unused)) void *context,
			       const struct rx_packet *packet)
{
	assert_int_equal(packet->headers.opcode & ~ROCE_SERVICE_MASK, ROCE_ACK);
	assert_int_equal(packet->headers.syndrome & SYNDROME_NAK, 0);
	assert_int_equal(packet->length, 0);
	assert_true(packet->headers.dest_qp > ROCE_CM_QPN);
}

static void damaged_table_gives_acks_or_nothing(void **state)
{
	struct lanes *lanes = *state;
	uint64_t seed = 1;

	link_delay_acks(lanes->a.pump.link, true);
	transmit(lanes, (struct headers){ ROCE_ACK, .dest_qp = ROCE_CM_QPN }, 'q');
	send_batch(lanes, "a");
	expect_delayed(lanes, "a");

	for (int i = 0; i < 20000; i++) {
		struct xroce_delayed_acks delayed_acks = lanes->a.delayed_acks;

		for (int j = 0; j < 4; j++)
			seeded_fill(&seed, (uint8_t *)&delayed_acks + seeded_below(&seed, 256), 1);
		delayed_acks_send(&delayed_acks, &lanes->a.wire.link);
		link_flush(&lanes->a.wire.link, now(lanes));
		fabric_advance(&lanes->pair->fabric, now(lanes) + LATENCY);
		link_receive(lanes->b.pump.link, now(lanes), expect_only_an_ack, NULL);
	}
}

static void expect_arrivals_at(struct lanes *lanes, uint64_t time, const char *letters)
{
	fabric_advance(&lanes->pair->fabric, time);
	send_batch(lanes, "");
	expect_arrivals(lanes, letters);
}

static void delays_add_up_and_end_with_their_rules(void **state)
{
	struct lanes *lanes = *state;
	struct xroce_fault_rule rule = { .action = XROCE_FAULT_DELAY,
					 .directions = XROCE_FAULT_TX,
					 .amount = MILLISECOND };
	uint64_t due = now(lanes) + 2 * MILLISECOND;

	add_fault(&lanes->a, ANY_OPCODE, rule);
	add_fault(&lanes->a, ANY_OPCODE, rule);
	send_batch(lanes, "AB");
	assert_int_equal(link_deadline(lanes->a.pump.link), due);
	expect_arrivals_at(lanes, due - 2 * LATENCY, "");
	expect_arrivals_at(lanes, due, "AB");
	send_batch(lanes, "CD");
	clear_faults(&lanes->a);
	send_batch(lanes, "E");
	expect_arrivals(lanes, "CDE");
	assert_true(link_deadline(lanes->a.pump.link) == NEVER);
}

static void jitter_stays_in_its_range_and_keeps_the_order(void **state)
{
	struct lanes *lanes = *state;

	for (int direction = XROCE_FAULT_TX; direction <= XROCE_FAULT_RX; direction++) {
		uint64_t start = now(lanes);

		add_rule_at_either_end(lanes, direction,
				       (struct xroce_fault_rule){ .action = XROCE_FAULT_DELAY,
								  .amount = 2 * MILLISECOND,
								  .jitter = MILLISECOND });
		send_batch(lanes, "ABCDEFGHIJKLMNOP");
		expect_arrivals(lanes, "");
		expect_arrivals_at(lanes, start + MILLISECOND - 2 * LATENCY, "");
		expect_arrivals_at(lanes, start + 3 * MILLISECOND, "ABCDEFGHIJKLMNOP");
	}
}

static void short_delay_does_not_wait_behind_a_long_one(void **state)
{
	struct lanes *lanes = *state;
	struct xroce_fault_rule rule = { .action = XROCE_FAULT_DELAY,
					 .directions = XROCE_FAULT_TX,
					 .amount = MILLISECOND };
	uint64_t start = now(lanes);

	add_fault(&lanes->a, ANY_OPCODE, rule);
	rule.qpn = 0x100 + 'a';
	add_fault(&lanes->a, ANY_OPCODE, rule);
	send_batch(lanes, "AB");
	expect_arrivals_at(lanes, start + MILLISECOND, "B");
	expect_arrivals_at(lanes, start + 2 * MILLISECOND, "A");
}

static void rate_spaces_frames_and_holds_their_sender_back(void **state)
{
	struct lanes *lanes = *state;
	uint64_t frame_bits = NBBY * (lanes->a.end->host->to_peer.path.header_size + 12 + 4 + 4);
	struct sim_lane *lane =
		add_rule_at_either_end(lanes, XROCE_FAULT_TX,
				       (struct xroce_fault_rule){ .action = XROCE_FAULT_RATE,
								  .amount = 1000 * frame_bits });
	uint64_t start = now(lanes);

	send_batch(lanes, "ABC");
	assert_int_equal(transmit(lanes, (struct headers){ .opcode = ROCE_SEND_ONLY }, 'F'),
			 ENOSPC);
	assert_int_equal(lane->fault_counts.slots[0].hits, 3);
	expect_arrivals_at(lanes, start + MILLISECOND, "A");
	send_batch(lanes, "DF");
	expect_arrivals_at(lanes, start + 3 * MILLISECOND, "BC");
	expect_arrivals_at(lanes, start + 4 * MILLISECOND, "D");
	assert_true(link_hurry(lane->pump.link));
	expect_arrivals_at(lanes, now(lanes), "F");
}

static void rule_holds_from_its_count_for_its_time(void **state)
{
	struct lanes *lanes = *state;
	uint64_t start = now(lanes) + MILLISECOND;

	add_rule_at_either_end(lanes, XROCE_FAULT_TX,
			       (struct xroce_fault_rule){ .action = XROCE_FAULT_CUT,
							  .starts_at = start,
							  .skip = 2,
							  .duration = MILLISECOND });
	send_batch(lanes, "ABC");
	expect_arrivals_at(lanes, start + SECOND, "ABC");
	send_batch(lanes, "DEFG");
	expect_arrivals_at(lanes, now(lanes) + MILLISECOND, "DE");
	send_batch(lanes, "H");
	expect_arrivals(lanes, "H");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		lanes_test(dropped_packets_are_counted_where_the_rule_is),
		lanes_test(corrupt_packets_fail_the_receivers_icrc),
		lanes_test(duplicates_follow_their_originals),
		lanes_test(reordered_packet_follows_the_next),
		lanes_test(last_reordered_packet_goes_at_its_deadline_though_the_rule_has_gone),
		lanes_test(packet_that_finds_no_room_meets_its_rule_when_it_does),
		lanes_test(delays_add_up_and_end_with_their_rules),
		lanes_test(jitter_stays_in_its_range_and_keeps_the_order),
		lanes_test(short_delay_does_not_wait_behind_a_long_one),
		lanes_test(rate_spaces_frames_and_holds_their_sender_back),
		lanes_test(rule_holds_from_its_count_for_its_time),
		lanes_test(ack_is_delayed_and_leaves_behind_its_own_qps_packets),
		lanes_test(ack_waits_for_the_end_of_a_message),
		lanes_test(second_ack_of_a_qp_leaves_at_once_behind_the_first),
		lanes_test(ack_that_can_join_its_qps_packets_is_not_delayed),
		lanes_test(nak_is_never_delayed),
		lanes_test(acks_that_find_the_table_full_leave_at_once),
		lanes_test(ack_stays_delayed_while_the_link_is_full),
		lanes_test(delayed_ack_meets_the_fault_rules),
		lanes_test(damaged_table_gives_acks_or_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
