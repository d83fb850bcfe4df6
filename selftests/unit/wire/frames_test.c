/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Building and parsing frames, against frames that others sent. */
#include <glob.h>
#include <net/ethernet.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "unit/support/capture_file.h"
#include "unit/support/fabric.h"
#include "unit/support/seeded.h"
#include "unit/support/unit.h"

enum {
	SOFT_ROCE_FRAMES = 262,
	IP = ETH_HLEN,
	IPV4_BODY = IP + IPV4_HEADER_SIZE + UDP_HEADER_SIZE
};

static struct captured_frame captured[SOFT_ROCE_FRAMES + 1];
static uint8_t payload[XROCE_MAX_MTU];

static struct rx_packet parse(const struct captured_frame *frame)
{
	struct rx_packet packet;

	assert_int_equal(packet_parse(&packet, frame->bytes, frame->size), PARSE_OK);
	return packet;
}

static enum parse_result result_of(const struct captured_frame *frame)
{
	return packet_parse(&(struct rx_packet){ 0 }, frame->bytes, frame->size);
}

/* Builds the body again from what was parsed, under the frame's own IP and UDP headers. */
static void expect_same_when_rebuilt(const struct captured_frame *frame, uint8_t lacking_flags)
{
	struct rx_packet packet = parse(frame);
	const uint8_t *body = packet.payload - opcode_table[packet.headers.opcode].header_size;
	struct path path = { .header_size = body - frame->bytes,
			     .network_offset = packet.network_header - frame->bytes,
			     .network = packet.network };
	struct iovec piece = { (void *)packet.payload, packet.length };
	struct tx_packet again = { packet.headers, &path, &piece, 1, .length = packet.length };
	uint32_t size = packet_body_size(&again);
	uint8_t rebuilt[XROCE_MAX_FRAME];

	memcpy(path.header, frame->bytes, path.header_size);
	assert_true(packet_write_body(&again, rebuilt, load_be16(packet.network_header + 4)));
	assert_int_equal(path.header_size + size, frame->size);
	rebuilt[1] &= ~lacking_flags;
	assert_memory_equal(rebuilt, body, size - (lacking_flags ? ROCE_ICRC_SIZE : 0));
}

static void soft_roce_frames_verify_and_rebuild(NO_STATE)
{
	size_t count = 0;
	glob_t files;

	assert_int_equal(glob("selftests/captures/*.pcap", 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++)
		count += capture_file_read(files.gl_pathv[i], captured + count,
					   ARRAY_SIZE(captured) - count);
	globfree(&files);
	assert_int_equal(count, SOFT_ROCE_FRAMES);

	/* It does not set MigReq, which is under the ICRC. */
	for (size_t i = 0; i < count; i++)
		expect_same_when_rebuilt(&captured[i], ROCE_BTH_MIG_REQ);
}

static void soft_roce_fields_mean_what_was_asked_for(NO_STATE)
{
	assert_int_equal(capture_file_read("selftests/captures/rc-read.pcap", captured, 4), 4);

	struct rx_packet request = parse(&captured[0]), last = parse(&captured[3]);

	assert_int_equal(request.headers.opcode, ROCE_READ_REQUEST);
	assert_int_equal(request.headers.dma_length, 2500);
	assert_int_equal(last.headers.opcode, ROCE_READ_RESPONSE_LAST);
	assert_int_equal(last.headers.psn, request.headers.psn + 2);
	assert_int_equal(last.headers.syndrome, SYNDROME_ACK);
	assert_int_equal(last.length, 2500 - 2 * 1024);
	assert_memory_equal(last.sgid, test_route(NETWORK_IPV4, false).sgid, sizeof(last.sgid));
}

/* The CNP and the two RoCE v1 packets of Scapy's test/contrib/roce.uts, which are not ours. */
static void connectx_frames_verify_and_rebuild(NO_STATE)
{
	const char *path = getenv("CONNECTX_CAPTURE");

	if (!path) {
		print_message("CONNECTX_CAPTURE names no file\n");
		skip();
	}

	size_t count = capture_file_read(path, captured, ARRAY_SIZE(captured));

	assert_int_equal(count, 3);
	assert_int_equal(parse(&captured[0]).headers.opcode, ROCE_CNP);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(parse(&captured[i]).network, i ? NETWORK_ROCE_V1 : NETWORK_IPV4);
		expect_same_when_rebuilt(&captured[i], 0);
	}
}

static struct path path_over(enum network network)
{
	struct xroce_route route = test_route(network, false);
	struct path path;

	path_init(&path, &route, &(struct path_options){ 0 });
	return path;
}

/* The payload is gathered from two pieces, into a buffer that is full of stale bytes. */
static struct captured_frame build_over(uint8_t stale, struct tx_packet packet)
{
	struct iovec pieces[] = { { payload, packet.length / 3 },
				  { payload + packet.length / 3,
				    packet.length - packet.length / 3 } };
	struct captured_frame frame;

	seeded_fill(&(uint64_t){ 1 }, payload, packet.length);
	memset(frame.bytes, stale, sizeof(frame.bytes));
	packet.payload = pieces;
	packet.payload_count = ARRAY_SIZE(pieces);
	frame.size = packet_write_frame(&packet, frame.bytes);
	return frame;
}

static struct captured_frame build_send(struct path path, uint32_t length)
{
	return build_over(0xff, (struct tx_packet){ .headers.opcode = ROCE_SEND_ONLY,
						    .path = &path,
						    .length = length });
}

static void expect_round_trip(const struct path *path, uint8_t opcode, uint32_t length)
{
	uint32_t flags = opcode_table[opcode].flags;
	struct tx_packet packet = { .path = path, .length = flags & HAS_PAYLOAD ? length : 0 };
	const struct headers *sent = &packet.headers;

	seeded_fill(&(uint64_t){ opcode + length }, (uint8_t *)&packet.headers, sizeof(*sent));
	packet.headers.opcode = opcode;
	packet.headers.solicited = length & 1;
	packet.headers.ack_request = length & 2;
	packet.headers.gets_whole_gso = length & 4;

	struct captured_frame frame = build_over(0xff, packet), clean = build_over(0, packet);
	struct rx_packet parsed = parse(&frame);

#define EXPECT_FIELD(present, field, mask) \
	assert_int_equal(parsed.headers.field, (present) ? sent->field &(mask) : 0)
	EXPECT_FIELD(true, opcode, UINT8_MAX);
	EXPECT_FIELD(true, solicited, 1);
	EXPECT_FIELD(true, ack_request, 1);
	EXPECT_FIELD(true, gets_whole_gso, 1);
	EXPECT_FIELD(true, pkey, UINT16_MAX);
	EXPECT_FIELD(true, dest_qp, ROCE_QPN_MASK);
	EXPECT_FIELD(true, psn, ROCE_PSN_MASK);
	EXPECT_FIELD(flags & HAS_DETH, qkey, UINT32_MAX);
	EXPECT_FIELD(flags & HAS_DETH, source_qp, ROCE_QPN_MASK);
	EXPECT_FIELD(flags & HAS_XRCETH, srq_number, ROCE_QPN_MASK);
	EXPECT_FIELD(flags & (HAS_RETH | HAS_ATOMICETH), address, UINT64_MAX);
	EXPECT_FIELD(flags & (HAS_RETH | HAS_ATOMICETH), rkey, UINT32_MAX);
	EXPECT_FIELD(flags & HAS_FETH, placement, 0xf);
	EXPECT_FIELD(flags & HAS_FETH, selectivity, 0x3);
	EXPECT_FIELD(flags & HAS_RETH, dma_length, UINT32_MAX);
	EXPECT_FIELD(flags & HAS_ATOMICETH, swap_or_add, UINT64_MAX);
	EXPECT_FIELD(flags & (HAS_ATOMICETH | HAS_ATOMICACKETH), compare, UINT64_MAX);
	EXPECT_FIELD(flags & HAS_AETH, syndrome, UINT8_MAX);
	EXPECT_FIELD(flags & HAS_AETH, msn, ROCE_PSN_MASK);
	EXPECT_FIELD(flags & (HAS_IMMEDIATE | HAS_IETH), immediate, UINT32_MAX);
	assert_int_equal(parsed.length, packet.length);
	assert_memory_equal(parsed.payload, payload, packet.length);

	assert_in_range(frame.size, 1, XROCE_MAX_FRAME);
	assert_memory_equal(frame.bytes, clean.bytes, frame.size);
}

static void every_opcode_makes_the_round_trip_with_no_stale_byte(NO_STATE)
{
	static const uint32_t lengths[] = { 0, 1, 2, 3, 1025, XROCE_MAX_MTU };

	for (int network = NETWORK_IPV4; network <= NETWORK_ROCE_V1; network++) {
		struct path path = path_over(network);

		for (int opcode = 0; opcode <= UINT8_MAX; opcode++)
			for (size_t i = 0;
			     opcode_table[opcode].header_size && i < ARRAY_SIZE(lengths); i++)
				expect_round_trip(&path, opcode, lengths[i]);
	}
}

static void bits_above_a_24_bit_field_stay_out_of_the_reserved_ones(NO_STATE)
{
	struct path path = path_over(NETWORK_IPV4);
	struct tx_packet packet = { .path = &path };

	packet.headers = (struct headers){ ROCE_UD | ROCE_SEND_ONLY, .dest_qp = ~0, .psn = ~0,
					   .source_qp = ~0, .srq_number = ~0 };

	struct captured_frame frame = build_over(0xff, packet);

	assert_int_equal(frame.bytes[IPV4_BODY + 4] | frame.bytes[IPV4_BODY + 8] |
				 frame.bytes[IPV4_BODY + 16],
			 0);
	packet.headers.opcode = ROCE_XRC | ROCE_SEND_ONLY;
	frame = build_over(0xff, packet);
	assert_int_equal(frame.bytes[IPV4_BODY + 12], 0);
}

static void padding_is_zero_and_under_the_icrc(NO_STATE)
{
	static const uint32_t cases[][2] = { { 1, 3 }, { 2, 2 }, { 3, 1 }, { 1025, 3 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct captured_frame frame = build_send(path_over(NETWORK_IPV4), cases[i][0]);
		uint8_t *padding = frame.bytes + frame.size - ROCE_ICRC_SIZE - cases[i][1];

		assert_int_equal(frame.bytes[IPV4_BODY + 1], ROCE_BTH_MIG_REQ | cases[i][1] << 4);
		assert_memory_equal(padding, "\0\0\0", cases[i][1]);
		*padding = 1;
		assert_int_equal(result_of(&frame), PARSE_BAD_ICRC);
	}
}

static void ip_length_rules_over_ethernet_padding(NO_STATE)
{
	for (int network = NETWORK_IPV4; network <= NETWORK_ROCE_V1; network++) {
		struct captured_frame frame = build_send(path_over(network), 0);
		size_t size = frame.size;

		frame.size += 2;
		assert_int_equal(parse(&frame).length, 0);
		for (frame.size = 0; frame.size < size; frame.size++)
			assert_int_equal(result_of(&frame), PARSE_MALFORMED);
	}
}

static void only_what_a_router_may_change_is_outside_the_icrc(NO_STATE)
{
	/* From the IP header on: traffic class, flow label, hop limit, checksums, FECN and BECN. */
	static const uint8_t mutable[][PATH_MAX_HEADER + 16] = {
		[NETWORK_IPV4] = { [1] = 0xff,
				   [8] = 0xff,
				   [10] = 0xff,
				   0xff,
				   [26] = 0xff,
				   0xff,
				   [32] = 0xff },
		[NETWORK_IPV6] = { 0x0f, 0xff, 0xff, 0xff, [7] = 0xff, [46] = 0xff,
				   0xff, [52] = 0xff },
		[NETWORK_ROCE_V1] = { 0x0f, 0xff, 0xff, 0xff, [7] = 0xff, [44] = 0xff },
	};

	for (int network = NETWORK_IPV4; network <= NETWORK_ROCE_V1; network++) {
		struct captured_frame frame = build_send(path_over(network), 8);

		for (size_t bit = 0; IP + bit / 8 < frame.size; bit++) {
			frame.bytes[IP + bit / 8] ^= 1 << bit % 8;
			assert_int_equal(result_of(&frame) == PARSE_OK,
					 mutable[network][bit / 8] >> bit % 8 & 1);
			frame.bytes[IP + bit / 8] ^= 1 << bit % 8;
		}
	}
}

static void icrc_is_right_for_one_ipv4_id(NO_STATE)
{
	struct path path = path_over(NETWORK_IPV4);
	struct tx_packet packet = { .headers.opcode = ROCE_ACK, .path = &path };
	struct captured_frame frame = build_over(0, packet);

	path_write_header(&path, frame.bytes, packet_body_size(&packet), 7);
	assert_int_equal(result_of(&frame), PARSE_BAD_ICRC);
	packet_write_body(&packet, frame.bytes + path.header_size, 7);
	assert_int_equal(result_of(&frame), PARSE_OK);
}

static void body_that_does_not_fit_its_opcode_is_malformed(NO_STATE)
{
	/* The first two bytes of a BTH, with this much behind it. */
	static const uint32_t cases[][3] = {
		{ ROCE_UC | 0x15, 0, 0 },    { ROCE_SEND_ONLY, 1, 0 },
		{ ROCE_SEND_ONLY, 0x10, 0 }, { ROCE_WRITE_ONLY, 0, 12 },
		{ ROCE_ACK, 0, 8 },	     { ROCE_SEND_ONLY, 0, XROCE_MAX_MTU + 4 },
	};
	struct path path = path_over(NETWORK_IPV4);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint32_t body_size = sizeof(struct roce_bth) + cases[i][2] + ROCE_ICRC_SIZE;
		struct captured_frame frame = { .size = IPV4_BODY + body_size };

		path_write_header(&path, frame.bytes, body_size, 0);
		frame.bytes[IPV4_BODY] = cases[i][0];
		frame.bytes[IPV4_BODY + 1] = cases[i][1];
		assert_int_equal(result_of(&frame), PARSE_MALFORMED);
	}
}

static void sl_is_the_tags_pcp_and_traffic_class_keeps_its_dscp(NO_STATE)
{
	for (uint32_t sl = 0; sl <= XROCE_MAX_SL; sl++) {
		struct xroce_route route = test_route(sl % 2 ? NETWORK_IPV4 : NETWORK_IPV6, false);
		struct path path;

		route.tagged = true;
		route.vlan = 100;
		path_init(&path, &route,
			  &(struct path_options){ sl, .traffic_class = 26 << 2 | 3 });

		struct captured_frame frame = build_send(path, 1);

		assert_int_equal(load_be32(frame.bytes + 12), 0x81000000 | sl << 13 | 100);
		assert_int_equal(parse(&frame).traffic_class, 26 << 2 | ECN_ECT0);
	}
}

/* A byte at a time, unlike the code under test. */
static uint32_t ones_complement_sum(uint32_t sum, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum += i % 2 ? bytes[i] : bytes[i] << 8;
	return (sum - 1) % 0xffff + 1;
}

static void checksums_are_right_and_udp_has_one_only_on_request(NO_STATE)
{
	for (uint32_t i = 0; i < 400; i++) {
		bool ipv4 = i % 2;
		struct path path = path_over(ipv4 ? NETWORK_IPV4 : NETWORK_IPV6);
		struct tx_packet packet = { { ROCE_SEND_ONLY, .psn = i }, &path, .length = 10 * i };
		struct captured_frame frame = build_over(0xff, packet);
		size_t udp = path.header_size - UDP_HEADER_SIZE, addresses = IP + (ipv4 ? 12 : 8);

		assert_int_equal(load_be16(frame.bytes + udp + 6), 0);
		packet.udp_checksum = true;
		frame = build_over(0xff, packet);
		assert_int_equal(ones_complement_sum(17 + frame.size - udp, frame.bytes + addresses,
						     frame.size - addresses),
				 0xffff);
		assert_true(!ipv4 ||
			    ones_complement_sum(0, frame.bytes + IP, IPV4_HEADER_SIZE) == 0xffff);
		parse(&frame);
	}
}

/* As rxe_hdr.h and rxe_opcode.c of Linux describe it: the FETH, and then a RETH. */
static void flush_is_laid_out_as_in_soft_roce(NO_STATE)
{
	static const uint8_t headers[] = { 0, 0, 0, 0x12, 1,  2,  3,  4,  5,  6,
					   7, 8, 9, 10,	  11, 12, 13, 14, 15, 16 };
	struct path path = path_over(NETWORK_IPV4);
	struct tx_packet packet = { .path = &path };

	packet.headers = (struct headers){ ROCE_FLUSH,	       .placement = 2,
					   .selectivity = 1,   .address = 0x0102030405060708,
					   .rkey = 0x090a0b0c, .dma_length = 0x0d0e0f10 };

	struct captured_frame frame = build_over(0xff, packet);

	assert_int_equal(frame.bytes[IPV4_BODY], 0x1c);
	assert_memory_equal(frame.bytes + IPV4_BODY + 12, headers, sizeof(headers));
	assert_int_equal(frame.size, IPV4_BODY + 12 + sizeof(headers) + ROCE_ICRC_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(soft_roce_frames_verify_and_rebuild),
		cmocka_unit_test(soft_roce_fields_mean_what_was_asked_for),
		cmocka_unit_test(connectx_frames_verify_and_rebuild),
		cmocka_unit_test(every_opcode_makes_the_round_trip_with_no_stale_byte),
		cmocka_unit_test(bits_above_a_24_bit_field_stay_out_of_the_reserved_ones),
		cmocka_unit_test(padding_is_zero_and_under_the_icrc),
		cmocka_unit_test(ip_length_rules_over_ethernet_padding),
		cmocka_unit_test(only_what_a_router_may_change_is_outside_the_icrc),
		cmocka_unit_test(icrc_is_right_for_one_ipv4_id),
		cmocka_unit_test(body_that_does_not_fit_its_opcode_is_malformed),
		cmocka_unit_test(sl_is_the_tags_pcp_and_traffic_class_keeps_its_dscp),
		cmocka_unit_test(checksums_are_right_and_udp_has_one_only_on_request),
		cmocka_unit_test(flush_is_laid_out_as_in_soft_roce),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
