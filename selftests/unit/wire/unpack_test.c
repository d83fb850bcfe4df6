/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* GSO buffers that arrive whole. */
#include "wire/unpack.h"

#include "base/bytes.h"
#include "unit/support/fabric.h"
#include "unit/support/seeded.h"
#include "unit/support/unit.h"
#include "unit/support/whole_gso_buffer.h"

enum {
	QPN = 0x123456,
	SOURCE_QP = 0x654321
};

static struct gso_batch batch;
static struct path path;
static uint8_t payload[XROCE_MAX_MTU], frame[XROCE_MAX_GSO_FRAME];
static uint32_t frame_size, added;
static struct tx_packet sent[XROCE_MAX_GSO_PACKETS];

static void start_gso_buffer(enum network network)
{
	struct xroce_route route = test_route(network, false);

	path_init(&path, &route, &(struct path_options){ 0 });
	seeded_fill(&(uint64_t){ 1 }, payload, sizeof(payload));
	gso_batch_clear(&batch);
	added = 0;
}

/* False if it did not join the first GSO buffer. With an MTU, it may be padded. */
static bool add_from(uint32_t source_qp, uint8_t opcode, uint32_t length, uint32_t mtu)
{
	struct tx_packet packet = { { opcode, .dest_qp = QPN, .psn = added,
				      .source_qp = source_qp },
				    &path,
				    &(struct iovec){ payload, length },
				    1,
				    .length = length,
				    .slot_size = mtu ? mtu + PADDED_OVERHEAD : 0 };

	if (gso_batch_add(&batch, &packet) || batch.count > 1)
		return false;
	sent[added++] = packet;
	frame_size = write_whole_gso_buffer(batch.buffers, frame);
	return true;
}

static bool add(uint8_t opcode, uint32_t length, uint32_t mtu)
{
	return add_from(SOURCE_QP, opcode, length, mtu);
}

static void note_packet(void *arrived, enum parse_result result, const struct rx_packet *packet)
{
	if (result != PARSE_OK)
		return;
	assert_in_range(packet->headers.psn, 0, added - 1);
	assert_int_equal(*(uint64_t *)arrived >> packet->headers.psn, 0);
	assert_int_equal(packet->headers.opcode, sent[packet->headers.psn].headers.opcode);
	assert_int_equal(packet->length, sent[packet->headers.psn].length);
	assert_memory_equal(packet->payload, payload, packet->length);
	assert_int_equal(packet->in_whole_gso, added > 1);
	assert_false(packet->split_from_gso);
	*(uint64_t *)arrived |= UINT64_C(1) << packet->headers.psn;
}

/* A bit for each packet that did not come out. */
static uint64_t lost(void)
{
	uint64_t arrived = 0;

	frame_unpack(frame, frame_size, note_packet, &arrived);
	return ~arrived & UINT64_MAX >> (64 - added);
}

static void make_any_gso_buffer(uint64_t *seed)
{
	static const uint8_t opcodes[] = { ROCE_SEND_ONLY, ROCE_WRITE_FIRST, ROCE_WRITE_MIDDLE,
					   ROCE_READ_RESPONSE_LAST,
					   ROCE_XRC | ROCE_WRITE_ONLY_IMM };
	uint32_t mtu = 256 << seeded_below(seed, 5),
		 most = 1 + seeded_below(seed, XROCE_MAX_GSO_PACKETS);
	bool padded = seeded_one_in(seed, 2);
	uint32_t length = seeded_one_in(seed, 2) ? mtu : seeded_below(seed, mtu);
	uint8_t opcode = opcodes[seeded_below(seed, ARRAY_SIZE(opcodes))];

	start_gso_buffer(seeded_below(seed, 2));
	while (added < most &&
	       add(opcode, added == most - 1 && added ? seeded_below(seed, length + 1) : length,
		   padded ? mtu : 0)) {
		if (!padded)
			continue;
		opcode = opcodes[seeded_below(seed, ARRAY_SIZE(opcodes))];
		length = seeded_one_in(seed, 3) ? seeded_below(seed, mtu) : mtu;
	}
}

static void any_gso_buffer_comes_apart_as_it_was_made(NO_STATE)
{
	uint64_t seed = 1;
	struct borders borders;

	for (int round = 0; round < 1000; round++) {
		make_any_gso_buffer(&seed);
		assert_int_equal(lost(), 0);
		frame_find_borders(frame, frame_size, &borders);
		assert_int_equal(borders.count, added > 1 ? added : 0);
		for (uint32_t i = 0; i < borders.count; i++) {
			assert_int_equal(borders.sizes[i], packet_body_size(&sent[i]));
			assert_int_equal(borders.sizes[i], gso_body_size(batch.buffers, i));
		}
	}
}

/* The first QP number steers the frame, and in a pair the second is all that marks the border. */
static bool names_the_gso_buffer(uint32_t nth, uint32_t offset)
{
	return offset >= 5 && offset < 8 && nth < (added == 2 ? 2 : 1);
}

static void a_damaged_packet_costs_only_itself(NO_STATE)
{
	uint64_t seed = 2;

	for (int round = 0; round < 3000; round++) {
		make_any_gso_buffer(&seed);

		uint32_t nth = seeded_below(&seed, round % 2 ? added : MIN(added, 3));
		uint32_t size = packet_body_size(&sent[nth]),
			 offset = seeded_below(&seed, round % 3 ? MIN(size, 16) : size);

		/* The ICRC leaves out the fifth byte. */
		if (offset == 4 || names_the_gso_buffer(nth, offset))
			continue;
		frame[path.header_size + nth * batch.buffers->segment_size + offset] ^=
			1 + seeded_below(&seed, 255);
		assert_int_equal(lost(), UINT64_C(1) << nth);
	}
}

static void payload_that_looks_like_headers_misleads_nobody(NO_STATE)
{
	for (uint32_t length = 8; length <= 1024; length += 8) {
		start_gso_buffer(NETWORK_IPV4);
		for (size_t at = 0; at < sizeof(payload); at += 4)
			store_be32(payload + at, QPN);
		for (int i = 0; i < 5; i++)
			assert_true(add(ROCE_SEND_ONLY, length, 0));
		assert_int_equal(lost(), 0);
	}
}

static void a_gso_buffer_spans_messages_only_if_it_may_be_padded(NO_STATE)
{
	const uint8_t message[] = { ROCE_WRITE_FIRST, ROCE_WRITE_MIDDLE, ROCE_WRITE_MIDDLE,
				    ROCE_WRITE_LAST };

	for (int may_pad = 0; may_pad < 2; may_pad++) {
		start_gso_buffer(NETWORK_IPV6);
		while (add(message[added % 4], 4096, may_pad ? 4096 : 0))
			;
		assert_int_equal(added, may_pad ? 15 : 2);
	}
}

static void a_short_last_packet_does_not_end_a_padded_gso_buffer(NO_STATE)
{
	start_gso_buffer(NETWORK_IPV4);
	while (added % 2 ? add(ROCE_SEND_LAST, 1, 4096) : add(ROCE_SEND_FIRST, 4096, 4096))
		;
	assert_int_equal(added, 16);
	assert_int_equal(lost(), 0);
}

static void padding_shows_nothing_that_was_sent_before(NO_STATE)
{
	const uint8_t zeros[256 + PADDED_OVERHEAD] = { 0 };

	start_gso_buffer(NETWORK_IPV4);
	memset(batch.bytes, 0x5e, sizeof(batch.bytes));
	add(ROCE_SEND_LAST, 5, 256);
	add(ROCE_SEND_FIRST, 256, 256);

	uint32_t size = packet_body_size(sent),
		 end = batch.buffers->segment_size - sizeof(uint32_t);

	assert_memory_equal(batch.buffers->bodies + size, zeros, end - size);
	assert_int_equal(load_be32(batch.buffers->bodies + end), size);
}

static void keep_packet(void *kept, enum parse_result result, const struct rx_packet *packet)
{
	assert_int_equal(result, PARSE_OK);
	*(struct rx_packet *)kept = *packet;
}

static void a_padded_packet_that_is_split_off_arrives_and_says_so(NO_STATE)
{
	for (enum network network = NETWORK_IPV4; network <= NETWORK_IPV6; network++) {
		start_gso_buffer(network);
		add(ROCE_WRITE_FIRST, 1024, 1024);
		add(ROCE_WRITE_MIDDLE, 1024, 1024);
		add(ROCE_WRITE_LAST, 5, 1024);
		add(ROCE_WRITE_ONLY, 1024, 1024);

		uint32_t step = batch.buffers->segment_size;
		struct rx_packet packet;

		for (uint32_t nth = 0; nth < added; nth++) {
			uint32_t size = MIN(step, batch.buffers->size - nth * step);

			path_write_header(&path, frame, size, nth);
			memset(frame, 0, sizeof(struct xroce_stamp));
			memcpy(frame + path.header_size, batch.buffers->bodies + (size_t)nth * step,
			       size);
			assert_int_equal(
				frame_unpack(frame, path.header_size + size, keep_packet, &packet),
				1);
			assert_int_equal(packet.headers.psn, nth);
			assert_int_equal(packet.length, sent[nth].length);
			assert_false(packet.in_whole_gso);
			assert_int_equal(packet.split_from_gso, nth < added - 1);
		}

		/* GRO may join some of them again. */
		batch.buffers->size = 2 * step;
		frame_size = write_whole_gso_buffer(batch.buffers, frame);
		assert_int_equal(frame_unpack(frame, frame_size, keep_packet, &packet), 2);
		assert_true(packet.split_from_gso);
	}
}

static void only_the_first_datagrams_source_is_believed(NO_STATE)
{
	start_gso_buffer(NETWORK_IPV4);
	add(ROCE_UD | ROCE_SEND_ONLY, 64, 0);
	add_from(SOURCE_QP + 1, ROCE_UD | ROCE_SEND_ONLY, 64, 0);
	add(ROCE_UD | ROCE_SEND_ONLY, 64, 0);
	assert_int_equal(lost(), 2);

	start_gso_buffer(NETWORK_IPV4);
	add(ROCE_SEND_ONLY, 72, 0);
	add(ROCE_UD | ROCE_SEND_ONLY, 64, 0);
	assert_int_equal(lost(), 2);
}

static void a_frame_with_a_finished_checksum_is_one_packet(NO_STATE)
{
	start_gso_buffer(NETWORK_IPV4);
	add(ROCE_SEND_ONLY, 64, 0);
	add(ROCE_SEND_ONLY, 64, 0);
	memset(frame, 0, sizeof(struct xroce_stamp));
	assert_int_equal(lost(), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_gso_buffer_comes_apart_as_it_was_made),
		cmocka_unit_test(a_damaged_packet_costs_only_itself),
		cmocka_unit_test(payload_that_looks_like_headers_misleads_nobody),
		cmocka_unit_test(a_gso_buffer_spans_messages_only_if_it_may_be_padded),
		cmocka_unit_test(a_short_last_packet_does_not_end_a_padded_gso_buffer),
		cmocka_unit_test(padding_shows_nothing_that_was_sent_before),
		cmocka_unit_test(a_padded_packet_that_is_split_off_arrives_and_says_so),
		cmocka_unit_test(only_the_first_datagrams_source_is_believed),
		cmocka_unit_test(a_frame_with_a_finished_checksum_is_one_packet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
