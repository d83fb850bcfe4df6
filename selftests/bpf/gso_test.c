/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A GSO buffer's way out through the label and the guard, and in through XDP or the tc ingress
 * program.
 */
#include <linux/pkt_cls.h>
#include <net/ethernet.h>

#include "base/bytes.h"
#include "bpf/rig.h"

enum {
	PEERS_QP = 0x2468ac,
	SOURCE_PORT = 0xc123,
	ROUTED = XROCE_MAC_ROUTED
};

static struct frame frame, result;

/* Two packets, with the checksum as a link that keeps them together leaves it. */
static void build_whole_gso_buffer(struct recipe recipe)
{
	build(&frame, recipe);
	frame.gso_size = frame.size - frame.body_offset;
	memcpy(frame.bytes + frame.size, frame.bytes + frame.body_offset, frame.gso_size);
	frame.size += frame.gso_size;
	mend_lengths(&frame);
	set_udp_checksum(&frame, UDP_PSEUDO_HEADER);
}

static struct outcome run_ingress(void)
{
	return run_tc(programs.ingress, &(struct __sk_buff){ 0 }, &frame, &result);
}

static void only_an_unfinished_checksum_makes_a_long_frame_a_gso_buffer(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		build_whole_gso_buffer((struct recipe){
			.network = network, .dest_qp = OWN_QP, .length = XROCE_MAX_MTU });

		struct outcome outcome = run(&frame, 0);

		assert_int_equal(outcome.verdict, VERDICT_xdp_delivered);
		assert_true(outcome.only_destination_changed);
		assert_true(outcome.in_frame.may_be_gso);
		assert_false(outcome.in_frame.checksum_ok);
		for (enum udp_checksum_kind kind = UDP_ZERO; kind <= UDP_RIGHT; kind++) {
			set_udp_checksum(&frame, kind);
			assert_int_equal(run(&frame, 0).verdict, VERDICT_xdp_drop_too_long);
		}
	}
}

static void the_guard_stamps_a_gso_buffer_for_this_host_as_one(UNUSED void **state)
{
	build_whole_gso_buffer(
		(struct recipe){ .outgoing = true, .to_self = true, .dest_qp = NEIGHBOURS_QP });
	assert_int_equal(run(&frame, rig.own_port).verdict, VERDICT_guard_looped);
	assert_true(run(&frame, rig.own_port).in_frame.may_be_gso);
	set_udp_checksum(&frame, UDP_ZERO);
	assert_false(run(&frame, rig.own_port).in_frame.may_be_gso);
}

static void expect_tc_ingress_to_agree(int verdict)
{
	struct outcome xdp = run(&frame, 0), ingress = run_ingress();

	assert_int_equal(xdp.verdict, verdict);
	if (verdict == VERDICT_xdp_passed) {
		/* XDP may have counted it already. */
		assert_int_equal(ingress.verdict, -1);
		assert_int_equal((int)ingress.action, TC_ACT_UNSPEC);
		assert_true(ingress.unchanged);
		return;
	}
	assert_int_equal(ingress.verdict, verdict);
	assert_int_equal(ingress.action,
			 xdp.action == XDP_REDIRECT ? TC_ACT_REDIRECT : TC_ACT_SHOT);
	assert_memory_equal(&ingress.in_frame, &xdp.in_frame, sizeof(xdp.in_frame));
	assert_true(ingress.only_destination_changed);
}

static void tc_ingress_judges_and_stamps_as_xdp_does(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		struct recipe recipe = { .network = network, .dest_qp = OWN_QP, .length = 1024 };

		build_whole_gso_buffer(recipe);
		expect_tc_ingress_to_agree(VERDICT_xdp_delivered);
		frame.size -= 4;
		expect_tc_ingress_to_agree(VERDICT_xdp_drop_malformed);

		build(&frame, recipe);
		set_udp_checksum(&frame, UDP_RIGHT);
		expect_tc_ingress_to_agree(VERDICT_xdp_delivered);
		frame.bytes[frame.size - 1] ^= 1;
		expect_tc_ingress_to_agree(VERDICT_xdp_drop_udp_checksum);
		frame.bytes[frame.body_offset - UDP_HEADER_SIZE - 1] ^= 4; /* another address */
		expect_tc_ingress_to_agree(VERDICT_xdp_passed);

		recipe.dest_qp = FREE_QP;
		build(&frame, recipe);
		expect_tc_ingress_to_agree(VERDICT_xdp_drop_unknown_qp);
		recipe.to_group = true;
		recipe.dest_qp = ROCE_MULTICAST_QPN;
		build(&frame, recipe);
		expect_tc_ingress_to_agree(VERDICT_xdp_multicast);
	}
}

/* Returns what the label makes of the frame as a port's UDP socket would have sent it. */
static struct outcome run_label(union xroce_label label)
{
	struct __sk_buff skb = { .tstamp = xroce_label_to_time(label) };
	struct frame sent = frame;
	uint8_t *udp = sent.bytes + sent.body_offset - UDP_HEADER_SIZE;

	/* A test run's buffer has no kind of segmentation, so the kernel would not resize it. */
	sent.gso_size = 0;
	memset(sent.bytes, 0x42, (size_t)2 * ETH_ALEN);
	memcpy(udp + 2, udp, 2);
	store_be16(udp, 1234);

	struct outcome outcome = run_tc(programs.label, &skb, &sent, &result);

	assert_int_equal(skb.tstamp, 0);
	return outcome;
}

static void the_label_makes_the_frame_that_the_process_means(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		for (int round = 0; round < 4; round++) {
			union xroce_label label = { .forwarding = round & 1 ? ROUTED : 0 };

			build_whole_gso_buffer((struct recipe){ .network = network,
								.outgoing = true,
								.dest_qp = PEERS_QP,
								.length = 512 });
			store_be16(frame.bytes + frame.body_offset - UDP_HEADER_SIZE, SOURCE_PORT);
			memcpy(label.dmac, frame.bytes, ETH_ALEN);
			programs.config->relay_ifindex = round & 2 ? rig.own_port : 0;
			assert_int_equal(run_label(label).action, TC_ACT_OK);
			frame.bytes[ETH_ALEN] |= label.forwarding;
			assert_memory_equal(result.bytes, frame.bytes, frame.size);
		}
	}
	programs.config->relay_ifindex = 0;
}

static void nothing_leaves_a_ports_stack_without_a_label(UNUSED void **state)
{
	build(&frame, (struct recipe){ .outgoing = true, .dest_qp = PEERS_QP });
	assert_int_equal(run_label((union xroce_label){ .word = 0 }).action, TC_ACT_SHOT);
}

static int judge_routed(struct recipe recipe, uint8_t source_mac_flip)
{
	struct __sk_buff skb = { .ifindex = rig.own_port };

	recipe.outgoing = true;
	build(&frame, recipe);
	frame.bytes[ETH_ALEN] ^= ROUTED | source_mac_flip;

	int verdict = run_tc(programs.guard, &skb, &frame, &result).verdict;

	frame.bytes[ETH_ALEN] ^= ROUTED;
	assert_memory_equal(result.bytes + ETH_ALEN, frame.bytes + ETH_ALEN, frame.size - ETH_ALEN);
	return verdict;
}

static void the_routed_bit_is_cleared_and_spares_no_check(UNUSED void **state)
{
	const struct recipe honest = { .dest_qp = PEERS_QP };
	const struct recipe local = { .dest_qp = NEIGHBOURS_QP, .to_self = true };
	const struct recipe forged = { .dest_qp = PEERS_QP,
				       .opcode = ROCE_UD | ROCE_SEND_ONLY,
				       .source_qp = NEIGHBOURS_QP };

	assert_int_equal(judge_routed(honest, 0), VERDICT_guard_sent);
	assert_int_equal(judge_routed(local, 0), VERDICT_guard_looped);
	assert_int_equal(judge_routed(honest, 4), VERDICT_guard_drop_foreign_source);
	assert_int_equal(judge_routed(forged, 0), VERDICT_guard_drop_source_qp);
	assert_int_equal(judge_routed((struct recipe){ .dest_qp = ROCE_CM_QPN }, 0),
			 VERDICT_guard_drop_reserved_qp);
}

static void no_frame_is_routed_to_the_devices_own_address(UNUSED void **state)
{
	build(&frame, (struct recipe){ .outgoing = true, .to_self = true, .dest_qp = PEERS_QP });
	frame.bytes[ETH_ALEN - 1] ^= 4;
	assert_int_equal(run(&frame, rig.own_port).verdict, VERDICT_guard_sent);
	frame.bytes[ETH_ALEN] |= ROUTED;
	assert_int_equal(run(&frame, rig.own_port).verdict, VERDICT_guard_drop_foreign_source);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_an_unfinished_checksum_makes_a_long_frame_a_gso_buffer),
		cmocka_unit_test(the_guard_stamps_a_gso_buffer_for_this_host_as_one),
		cmocka_unit_test(tc_ingress_judges_and_stamps_as_xdp_does),
		cmocka_unit_test(the_label_makes_the_frame_that_the_process_means),
		cmocka_unit_test(nothing_leaves_a_ports_stack_without_a_label),
		cmocka_unit_test(the_routed_bit_is_cleared_and_spares_no_check),
		cmocka_unit_test(no_frame_is_routed_to_the_devices_own_address),
	};

	return cmocka_run_group_tests(tests, rig_set_up, NULL);
}
