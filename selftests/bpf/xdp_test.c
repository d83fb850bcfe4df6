/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Each verdict of the interface's XDP program. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <net/ethernet.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "bpf/rig.h"
#include "xroce/capture.h"

static struct frame frame;

static void build_send(enum network network, uint32_t length)
{
	build(&frame, (struct recipe){ .network = network, .dest_qp = OWN_QP, .length = length });
}

static struct xroce_stamp expect_delivery(void)
{
	struct outcome outcome = run(&frame, 0);

	assert_int_equal(outcome.verdict, VERDICT_xdp_delivered);
	assert_int_equal(outcome.action, XDP_REDIRECT);
	assert_true(outcome.only_destination_changed);
	assert_false(outcome.in_frame.looped);
	return outcome.in_frame;
}

static void expect_pass(void)
{
	struct outcome outcome = run(&frame, 0);

	assert_int_equal(outcome.verdict, VERDICT_xdp_passed);
	assert_int_equal(outcome.action, XDP_PASS);
	assert_true(outcome.unchanged);
}

static void expect_drop(int verdict)
{
	struct outcome outcome = run(&frame, 0);

	assert_int_equal(outcome.verdict, verdict);
	assert_int_equal(outcome.action, XDP_DROP);
}

static void a_program_without_a_daemon_passes_everything(UNUSED void **state)
{
	build_send(NETWORK_IPV4, 8);
	programs.config->ifindex = 0;

	struct outcome outcome = run(&frame, 0);

	programs.config->ifindex = 1;
	assert_int_equal(outcome.action, XDP_PASS);
	assert_true(outcome.unchanged);
}

static void other_traffic_is_left_untouched(UNUSED void **state)
{
	static const struct {
		enum network network;
		uint8_t offset, flip;
	} changes[] = {
		{ NETWORK_IPV4, 5, 1 }, /* another MAC */
		{ NETWORK_IPV4, 13, 6 }, /* ARP */
		{ NETWORK_IPV4, 14, 3 }, /* IP options */
		{ NETWORK_IPV4, 20, 0x20 }, /* a first fragment */
		{ NETWORK_IPV4, 21, 1 }, /* a later one */
		{ NETWORK_IPV4, 23, 17 ^ 6 }, /* TCP */
		{ NETWORK_IPV4, 33, 4 }, /* another address */
		{ NETWORK_IPV4, 37, 1 }, /* another port */
		{ NETWORK_IPV6, 20, 17 ^ 44 }, /* a fragment */
		{ NETWORK_IPV6, 53, 4 }, /* another address */
		{ NETWORK_IPV6, 57, 1 }, /* another port */
		{ NETWORK_ROCE_V1, 20, 1 }, /* no BTH */
		{ NETWORK_ROCE_V1, 53, 4 }, /* another GID */
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		build_send(changes[i].network, 8);
		frame.bytes[changes[i].offset] ^= changes[i].flip;
		mend_ip_checksum(&frame);
		expect_pass();
	}
}

static void roce_v1_is_taken_only_for_its_own_gids(UNUSED void **state)
{
	struct frame v2;

	build(&v2, (struct recipe){ .network = NETWORK_IPV6 });
	build_send(NETWORK_ROCE_V1, 8);
	expect_delivery();
	memcpy(frame.bytes + 38, v2.bytes + 38, 16);
	expect_pass();
}

static void the_pcp_becomes_the_sl(UNUSED void **state)
{
	for_each_network(NETWORK_ROCE_V1) {
		struct recipe recipe = { .network = network, .dest_qp = OWN_QP, .tagged = true };

		for (recipe.vlan = 0; recipe.vlan <= RIG_VLAN; recipe.vlan += RIG_VLAN) {
			for (recipe.sl = 0; recipe.sl <= XROCE_MAX_SL; recipe.sl++) {
				build(&frame, recipe);
				assert_int_equal(frame.bytes[14] >> 5, recipe.sl);
				assert_int_equal(expect_delivery().sl, recipe.sl);
				assert_int_equal(expect_delivery().vlan, recipe.vlan);
			}
		}
		build_send(network, 0);
		assert_int_equal(expect_delivery().sl, 0);
	}
}

static void other_vlans_and_double_tags_pass(UNUSED void **state)
{
	struct recipe recipe = { .dest_qp = OWN_QP, .tagged = true, .vlan = RIG_VLAN + 1 };

	build(&frame, recipe);
	expect_pass();
	recipe.vlan = RIG_VLAN;
	build(&frame, recipe);
	memmove(frame.bytes + 16, frame.bytes + 12, frame.size - 12);
	frame.size += 4;
	expect_pass();
}

/* A test run's first segment holds 3,520 bytes, so these sizes end it at every place. */
static void the_checksum_table_holds_in_one_segment_and_several(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		for (uint32_t length = 0; length <= XROCE_MAX_MTU; length += 4) {
			build_send(network, length);
			assert_false(expect_delivery().checksum_ok);
			set_udp_checksum(&frame, UDP_PSEUDO_HEADER);
			assert_false(expect_delivery().checksum_ok);
			set_udp_checksum(&frame, UDP_RIGHT);
			assert_true(expect_delivery().checksum_ok);
			frame.bytes[frame.size - 1] ^= 1;
			expect_drop(VERDICT_xdp_drop_udp_checksum);
		}
	}
}

static void every_byte_counts_in_the_udp_checksum(UNUSED void **state)
{
	build_send(NETWORK_IPV6, XROCE_MAX_MTU);
	set_udp_checksum(&frame, UDP_RIGHT);
	for (uint32_t i = frame.body_offset; i < frame.size; i++) {
		frame.bytes[i] ^= 0x10;
		expect_drop(VERDICT_xdp_drop_udp_checksum);
		frame.bytes[i] ^= 0x10;
	}
}

static void ethernet_padding_is_outside_the_checksum(UNUSED void **state)
{
	build_send(NETWORK_IPV4, 0);
	set_udp_checksum(&frame, UDP_RIGHT);
	assert_in_range(frame.size, 1, ETH_ZLEN - 1);
	frame.size = ETH_ZLEN;
	frame.bytes[ETH_ZLEN - 1] = 0x55;
	assert_true(expect_delivery().checksum_ok);
}

static void a_wrong_ip_checksum_is_dropped(UNUSED void **state)
{
	build_send(NETWORK_IPV4, 8);
	frame.bytes[22]--;
	expect_drop(VERDICT_xdp_drop_ip_checksum);
	mend_ip_checksum(&frame);
	expect_delivery();
}

static void lengths_must_add_up(UNUSED void **state)
{
	for_each_network(NETWORK_ROCE_V1) {
		build_send(network, 8);
		while (--frame.size >= frame.body_offset)
			expect_drop(VERDICT_xdp_drop_malformed);

		build_send(network, 0);
		frame.size -= ROCE_ICRC_SIZE;
		mend_lengths(&frame);
		expect_drop(VERDICT_xdp_drop_malformed);

		build_send(network, XROCE_MAX_MTU);
		frame.size += 256;
		mend_lengths(&frame);
		expect_drop(VERDICT_xdp_drop_too_long);
	}
	build_send(NETWORK_IPV6, 8);
	frame.bytes[frame.body_offset - 3] -= 4;
	expect_drop(VERDICT_xdp_drop_malformed);
}

static void the_whole_qp_number_steers(UNUSED void **state)
{
	const uint32_t unknown[] = { 0, FREE_QP, OWN_QP ^ XROCE_STEERING_SIZE, ROCE_MULTICAST_QPN };

	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
		build(&frame, (struct recipe){ .dest_qp = unknown[i] });
		expect_drop(VERDICT_xdp_drop_unknown_qp);
	}
	build(&frame, (struct recipe){ .dest_qp = PORTLESS_QP });
	expect_drop(VERDICT_xdp_drop_no_port);
	build(&frame, (struct recipe){ .dest_qp = ROCE_CM_QPN });
	frame.bytes[frame.body_offset + 4] = 0xc0; /* FECN and BECN */
	expect_delivery();
}

static void a_direct_client_without_a_socket_on_the_queue_gets_it_at_its_port(UNUSED void **state)
{
	programs.steering[OWN_QP % XROCE_STEERING_SIZE].direct = true;
	build_send(NETWORK_IPV4, 8);
	expect_delivery();
	programs.steering[OWN_QP % XROCE_STEERING_SIZE].direct = false;
}

static void only_joined_groups_are_taken(UNUSED void **state)
{
	for_each_network(NETWORK_IPV6) {
		struct recipe recipe = { .network = network,
					 .to_group = true,
					 .dest_qp = ROCE_MULTICAST_QPN };

		build(&frame, recipe);
		assert_int_equal(run(&frame, 0).verdict, VERDICT_xdp_multicast);
		assert_int_equal(run(&frame, 0).action, XDP_REDIRECT);
		frame.bytes[frame.body_offset - 9] ^= 1;
		expect_pass();

		recipe.dest_qp = OWN_QP;
		build(&frame, recipe);
		expect_drop(VERDICT_xdp_drop_unknown_qp);
		recipe.tagged = true;
		recipe.vlan = RIG_VLAN + 1;
		build(&frame, recipe);
		expect_pass();
	}
}

static int check_record(void *verdict, void *data, UNUSED size_t size)
{
	const struct xroce_capture_record *record = data;

	assert_int_equal(record->length, frame.size);
	assert_memory_equal(record->frame, frame.bytes, frame.size);
	assert_int_equal(record->verdict, *(int *)verdict);
	return 0;
}

static void a_capture_has_whole_frames_and_counts_what_it_misses(UNUSED void **state)
{
	const uint32_t key = 0, sent = 100;
	int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, 1 << 16, NULL), verdict;
	struct ring_buffer *ring = ring_buffer__new(fd, check_record, &verdict, NULL);
	uint64_t missed;

	assert_int_equal(bpf_map_update_elem(programs.capture, &key, &fd, 0), 0);
	programs.config->capturing = true;
	build(&frame, (struct recipe){ .dest_qp = FREE_QP });
	verdict = run(&frame, 0).verdict;
	assert_int_equal(ring_buffer__consume(ring), 1);

	build_send(NETWORK_IPV6, XROCE_MAX_MTU);
	for (uint32_t i = 0; i < sent; i++)
		verdict = run(&frame, 0).verdict;
	programs.config->capturing = false;
	run(&frame, 0);
	assert_int_equal(bpf_map_lookup_elem(programs.missed, &key, &missed), 0);
	assert_in_range(missed, 1, sent - 1);
	assert_int_equal(ring_buffer__consume(ring), sent - missed);
	ring_buffer__free(ring);
	close(fd);
}

static uint32_t draw(uint32_t below)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return nrand48(seed) % below;
}

static void build_mutant(void)
{
	build(&frame, (struct recipe){ .network = draw(3),
				       .tagged = draw(2),
				       .dest_qp = OWN_QP,
				       .length = draw(8) ? draw(40) : draw(XROCE_MAX_MTU) });
	for (uint32_t changes = draw(3); changes; changes--)
		frame.bytes[draw(frame.body_offset + sizeof(struct roce_bth))] ^= 1 << draw(8);
	if (!draw(4)) {
		frame.size = draw(2) ? frame.size + draw(16) - 8 : ETH_HLEN + draw(80);
		if (draw(2))
			mend_lengths(&frame);
	}
	if (draw(8))
		mend_ip_checksum(&frame);
}

/* The parser also judges opcodes and padding, so give it a BTH that suits any body. */
static bool parser_finds_a_packet(struct rx_packet *packet)
{
	struct frame plain = frame;

	memset(plain.bytes + plain.body_offset, 0, 2);
	memset(packet, 0, sizeof(*packet));
	return packet_parse(packet, plain.bytes, plain.size) != PARSE_MALFORMED;
}

static void the_program_and_the_parser_agree_on_mutated_frames(UNUSED void **state)
{
	unsigned int seen[XROCE_VERDICT_COUNT] = { 0 };
	struct rx_packet packet;

	for (int round = 0; round < 50000; round++) {
		build_mutant();

		int verdict = run(&frame, 0).verdict;
		bool parses = parser_finds_a_packet(&packet);

		assert_in_range(verdict, 0, XROCE_VERDICT_COUNT - 1);
		seen[verdict]++;
		if (verdict == VERDICT_xdp_drop_malformed)
			assert_false(parses);
		if (verdict == VERDICT_xdp_delivered || verdict == VERDICT_xdp_drop_unknown_qp)
			assert_true(parses || packet.length > XROCE_MAX_MTU);
		if (verdict == VERDICT_xdp_delivered)
			assert_int_equal(load_be32(frame.bytes + frame.body_offset + 4) &
						 ROCE_QPN_MASK,
					 OWN_QP);
		if (verdict == VERDICT_xdp_passed && parses) {
			/* Then it is for someone else: MAC, VLAN or address differ from ours. */
			struct frame ours;
			uint32_t address_end =
				frame.body_offset - (frame.network == NETWORK_ROCE_V1 ? 0 : 8);
			uint32_t size = frame.network == NETWORK_IPV4 ? 4 : 16;
			bool tagged = frame.network_offset > ETH_HLEN;

			build(&ours, (struct recipe){ .network = frame.network, .tagged = tagged });
			assert_true(memcmp(ours.bytes, frame.bytes, ETH_ALEN) != 0 ||
				    (tagged && load_be16(frame.bytes + ETH_HLEN) & 0xfff) ||
				    memcmp(ours.bytes + address_end - size,
					   frame.bytes + address_end - size, size) != 0);
		}
	}
	for (int verdict = VERDICT_xdp_passed; verdict <= VERDICT_xdp_drop_unknown_qp; verdict++)
		if (verdict != VERDICT_xdp_multicast && verdict != VERDICT_xdp_drop_too_long)
			assert_true(seen[verdict] > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_without_a_daemon_passes_everything),
		cmocka_unit_test(other_traffic_is_left_untouched),
		cmocka_unit_test(roce_v1_is_taken_only_for_its_own_gids),
		cmocka_unit_test(the_pcp_becomes_the_sl),
		cmocka_unit_test(other_vlans_and_double_tags_pass),
		cmocka_unit_test(the_checksum_table_holds_in_one_segment_and_several),
		cmocka_unit_test(every_byte_counts_in_the_udp_checksum),
		cmocka_unit_test(ethernet_padding_is_outside_the_checksum),
		cmocka_unit_test(a_wrong_ip_checksum_is_dropped),
		cmocka_unit_test(lengths_must_add_up),
		cmocka_unit_test(the_whole_qp_number_steers),
		cmocka_unit_test(a_direct_client_without_a_socket_on_the_queue_gets_it_at_its_port),
		cmocka_unit_test(only_joined_groups_are_taken),
		cmocka_unit_test(a_capture_has_whole_frames_and_counts_what_it_misses),
		cmocka_unit_test(the_program_and_the_parser_agree_on_mutated_frames),
	};

	return cmocka_run_group_tests(tests, rig_set_up, NULL);
}
