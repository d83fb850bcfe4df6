/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each verdict of the guard. A test run cannot set a tag or an offload;
 * e2e/xdp/user_isolation.sh does.
 */
#include <linux/pkt_cls.h>

#include "bpf/rig.h"

enum {
	UD_SEND = ROCE_UD | ROCE_SEND_ONLY,
	PEERS_QP = 0x2468ac,
	GSO_PACKETS = 8,
};

static struct frame frame;

static void build_out(struct recipe recipe)
{
	recipe.outgoing = true;
	recipe.dest_qp = recipe.dest_qp ?: PEERS_QP;
	build(&frame, recipe);
}

static void expect_from(uint32_t port, int verdict)
{
	struct outcome outcome = run(&frame, port);
	bool leaves = verdict == VERDICT_guard_sent || verdict == VERDICT_guard_looped;

	assert_int_equal(outcome.verdict, verdict);
	assert_int_equal(outcome.action, leaves ? TC_ACT_REDIRECT : TC_ACT_SHOT);
	assert_true(verdict == VERDICT_guard_looped ? outcome.only_destination_changed
						    : outcome.unchanged);
	if (leaves)
		assert_int_equal(outcome.priority, 0);
}

static void expect(int verdict)
{
	expect_from(rig.own_port, verdict);
}

static void append_to_gso_buffer(struct recipe recipe)
{
	struct frame one;

	recipe.dest_qp = recipe.dest_qp ?: PEERS_QP;
	build(&one, recipe);
	frame.gso_size = frame.gso_size ?: frame.size - frame.body_offset;
	memcpy(frame.bytes + frame.size, one.bytes + one.body_offset, one.size - one.body_offset);
	frame.size += one.size - one.body_offset;
	mend_lengths(&frame);
}

/* All packets but one are usual. */
static void build_gso_buffer(struct recipe usual, struct recipe odd, int odd_place)
{
	build_out(odd_place ? usual : odd);
	for (int place = 1; place < GSO_PACKETS; place++)
		append_to_gso_buffer(place == odd_place ? odd : usual);
}

static void roce_from_the_device_leaves_unchanged(UNUSED void **state)
{
	const uint8_t opcodes[] = { ROCE_ACK, ROCE_UC | ROCE_WRITE_ONLY, ROCE_XRC, UD_SEND,
				    ROCE_CNP };

	for_each_network(NETWORK_ROCE_V1) {
		for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
			build_out((struct recipe){
				.network = network, .opcode = opcodes[i], .source_qp = OWN_QP });
			expect(VERDICT_guard_sent);
		}
	}
}

static void nothing_leaves_while_the_device_is_down(UNUSED void **state)
{
	build_out((struct recipe){ 0 });
	programs.config->ifindex = 0;

	uint32_t action = run(&frame, rig.own_port).action;

	programs.config->ifindex = 1;
	assert_int_equal(action, TC_ACT_SHOT);
}

static void one_wrong_field_is_refused(UNUSED void **state)
{
	static const struct {
		enum network network;
		uint8_t offset, flip;
		int verdict;
	} changes[] = {
		{ NETWORK_IPV4, 13, 6, VERDICT_guard_drop_not_roce }, /* ARP */
		{ NETWORK_IPV4, 14, 3, VERDICT_guard_drop_not_roce }, /* IP options */
		{ NETWORK_IPV4, 20, 0x20, VERDICT_guard_drop_not_roce }, /* a fragment */
		{ NETWORK_IPV4, 23, 17 ^ 6, VERDICT_guard_drop_not_roce }, /* TCP */
		{ NETWORK_IPV4, 37, 1, VERDICT_guard_drop_not_roce }, /* another port */
		{ NETWORK_IPV6, 20, 17 ^ 43, VERDICT_guard_drop_not_roce }, /* a routing header */
		{ NETWORK_ROCE_V1, 20, 1, VERDICT_guard_drop_not_roce },
		{ NETWORK_IPV4, 11, 4, VERDICT_guard_drop_foreign_source }, /* the MAC */
		{ NETWORK_IPV4, 29, 4, VERDICT_guard_drop_foreign_source },
		{ NETWORK_IPV6, 37, 4, VERDICT_guard_drop_foreign_source },
		{ NETWORK_ROCE_V1, 37, 4, VERDICT_guard_drop_foreign_source },
		{ NETWORK_IPV4, 16, 1, VERDICT_guard_drop_malformed }, /* the IP length */
		{ NETWORK_IPV4, 39, 4, VERDICT_guard_drop_malformed }, /* the UDP length */
		{ NETWORK_IPV4, 42, 0x40, VERDICT_guard_drop_malformed }, /* reliable datagrams */
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		build_out((struct recipe){ .network = changes[i].network, .length = 32 });
		frame.bytes[changes[i].offset] ^= changes[i].flip;
		mend_ip_checksum(&frame);
		expect(changes[i].verdict);
	}
}

static void a_former_address_is_a_source_within_the_host_only(UNUSED void **state)
{
	for (int to_self = 0; to_self < 2; to_self++) {
		for (int never_ours = 0; never_ours < 2; never_ours++) {
			build_out((struct recipe){ .dest_qp = NEIGHBOURS_QP, .to_self = to_self });
			frame.bytes[frame.network_offset + 15] = RIG_FORMER_ADDRESS + never_ours;
			mend_ip_checksum(&frame);
			assert_int_equal(run(&frame, rig.own_port).verdict,
					 to_self && !never_ours
						 ? VERDICT_guard_looped
						 : VERDICT_guard_drop_foreign_source);
		}
	}
}

static void only_the_daemon_sends_to_qp_1(UNUSED void **state)
{
	for (int to_self = 0; to_self < 2; to_self++) {
		struct recipe recipe = { .opcode = UD_SEND,
					 .dest_qp = ROCE_CM_QPN,
					 .source_qp = OWN_QP,
					 .to_self = to_self };

		build_out(recipe);
		expect(VERDICT_guard_drop_reserved_qp);
		frame.bytes[frame.body_offset + 4] = 0xff; /* outside the QP number */
		expect(VERDICT_guard_drop_reserved_qp);
		frame.bytes[frame.body_offset + 7] = 0;
		expect(VERDICT_guard_drop_reserved_qp);
		recipe.source_qp = ROCE_CM_QPN;
		build_out(recipe);
		expect_from(rig.daemons_port, to_self ? VERDICT_guard_looped : VERDICT_guard_sent);
	}
}

static void a_datagrams_source_qp_is_the_senders_own(UNUSED void **state)
{
	const uint32_t others[] = { NEIGHBOURS_QP, FREE_QP, OWN_QP ^ XROCE_STEERING_SIZE, 0, 1 };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		build_out((struct recipe){ .opcode = UD_SEND, .source_qp = others[i] });
		expect(VERDICT_guard_drop_source_qp);
	}
}

static void a_frame_for_this_host_turns_around_with_a_stamp(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		struct recipe recipe = { .network = network,
					 .to_self = true,
					 .dest_qp = NEIGHBOURS_QP,
					 .length = 1024 };

		build_out(recipe);
		expect(VERDICT_guard_looped);
		assert_true(run(&frame, rig.own_port).in_frame.looped);
		assert_false(run(&frame, rig.own_port).in_frame.checksum_ok);
		set_udp_checksum(&frame, UDP_RIGHT);
		assert_int_equal(run(&frame, rig.own_port).in_frame.checksum_ok, true);
		frame.bytes[frame.size - 1] ^= 1;
		expect(VERDICT_guard_drop_malformed);

		recipe.dest_qp = FREE_QP;
		build_out(recipe);
		expect(VERDICT_guard_drop_unknown_qp);
	}
}

static void each_packet_must_fit_the_mtu(UNUSED void **state)
{
	struct recipe recipe = { .length = RIG_MTU - 20 - 8 - 12 - 4 };

	build_out(recipe);
	expect(VERDICT_guard_sent);
	append_to_gso_buffer(recipe);
	expect(VERDICT_guard_sent);
	recipe.length += 4;
	build_out(recipe);
	expect(VERDICT_guard_drop_too_long);
	append_to_gso_buffer(recipe);
	expect(VERDICT_guard_drop_too_long);
}

static void a_gso_buffer_may_mix_services_and_end_short(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		build_gso_buffer(
			(struct recipe){ .network = network, .length = 64 },
			(struct recipe){ .opcode = UD_SEND, .source_qp = OWN_QP, .length = 56 }, 3);
		append_to_gso_buffer((struct recipe){ .opcode = ROCE_ACK });
		expect(VERDICT_guard_sent);
	}
}

static void a_gso_buffer_with_one_forged_packet_is_refused(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		const struct recipe usual = { .network = network, .length = 64 };

		for (int place = 0; place < GSO_PACKETS; place++) {
			struct recipe forged = usual;

			forged.dest_qp = NEIGHBOURS_QP;
			build_gso_buffer(usual, forged, place);
			expect(VERDICT_guard_drop_mixed_train);
			forged.dest_qp = ROCE_CM_QPN;
			build_gso_buffer(usual, forged, place);
			expect(place ? VERDICT_guard_drop_mixed_train
				     : VERDICT_guard_drop_reserved_qp);
			forged = (struct recipe){ .network = network,
						  .opcode = UD_SEND,
						  .source_qp = NEIGHBOURS_QP,
						  .length = 56 };
			build_gso_buffer(usual, forged, place);
			expect(VERDICT_guard_drop_source_qp);
		}
	}
}

static void nothing_hides_at_the_end_of_a_gso_buffer(UNUSED void **state)
{
	const struct recipe usual = { .length = 64 };

	/* Beyond the IP length. */
	build_gso_buffer(usual, usual, 0);
	frame.size += frame.gso_size;
	expect(VERDICT_guard_drop_malformed);

	/* In a last packet that is too short for its headers. */
	for (uint32_t kept = 4; kept < 24; kept += 4) {
		build_gso_buffer(
			usual,
			(struct recipe){ .opcode = UD_SEND, .source_qp = OWN_QP, .length = 56 },
			GSO_PACKETS - 1);
		frame.size -= frame.gso_size - kept;
		mend_lengths(&frame);
		expect(VERDICT_guard_drop_malformed);
	}

	/* After the most packets that a GSO buffer may have. */
	build_out((struct recipe){ 0 });
	for (int count = 1; count < XROCE_MAX_GSO_PACKETS; count++)
		append_to_gso_buffer((struct recipe){ 0 });
	expect(VERDICT_guard_sent);
	append_to_gso_buffer((struct recipe){ 0 });
	expect(VERDICT_guard_drop_malformed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(roce_from_the_device_leaves_unchanged),
		cmocka_unit_test(nothing_leaves_while_the_device_is_down),
		cmocka_unit_test(one_wrong_field_is_refused),
		cmocka_unit_test(a_former_address_is_a_source_within_the_host_only),
		cmocka_unit_test(only_the_daemon_sends_to_qp_1),
		cmocka_unit_test(a_datagrams_source_qp_is_the_senders_own),
		cmocka_unit_test(a_frame_for_this_host_turns_around_with_a_stamp),
		cmocka_unit_test(each_packet_must_fit_the_mtu),
		cmocka_unit_test(a_gso_buffer_may_mix_services_and_end_short),
		cmocka_unit_test(a_gso_buffer_with_one_forged_packet_is_refused),
		cmocka_unit_test(nothing_hides_at_the_end_of_a_gso_buffer),
	};

	return cmocka_run_group_tests(tests, rig_set_up, NULL);
}
