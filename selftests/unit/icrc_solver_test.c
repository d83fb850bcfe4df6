/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finding the IPv4 ID and flags of a packet from its ICRC. */
#include <netinet/ip.h>

#include "base/bytes.h"
#include "base/gid.h"
#include "seeded.h"
#include "unit.h"
#include "wire/icrc.h"
#include "wire/packet.h"

struct sample {
	uint8_t frame[XROCE_MAX_FRAME];
	uint8_t *ip, *body;
	uint32_t size;
};

static struct icrc_solver solver;

static void build(struct sample *sample, uint64_t *seed, uint32_t length, uint32_t id_and_flags,
		  bool spoil_icrc)
{
	static uint8_t payload[XROCE_MAX_MTU];
	struct xroce_route route = { 0 };
	struct path path;

	seeded_fill(seed, payload, length);
	gid_from_ipv4(route.sgid, (uint8_t[]){ 192, 0, 2, 1 });
	gid_from_ipv4(route.dgid, (uint8_t[]){ 192, 0, 2, 2 });
	path_init(&path, &route, &(struct path_options){ 0 });
	store_be16(path.header + path.network_offset + 6, id_and_flags);

	struct tx_packet packet = { .headers.opcode = ROCE_RC | ROCE_SEND_ONLY,
				    .path = &path,
				    .payload = &(struct iovec){ payload, length },
				    .payload_count = 1,
				    .length = length,
				    .spoil_icrc = spoil_icrc };

	sample->ip = sample->frame + path.network_offset;
	sample->body = sample->frame + path.header_size;
	sample->size = packet_body_size(&packet);
	assert_true(packet_write_body(&packet, sample->body, id_and_flags >> 16));
	path_write_header(&path, sample->frame, sample->size, id_and_flags >> 16);
}

/* As a socket's receiver, who starts from a guess. */
static bool is_taken(uint8_t *ip, const uint8_t *body, uint32_t size)
{
	store_be32(ip + 4, IP_DF);

	uint32_t error = icrc_error(NETWORK_IPV4, ip, body, size);

	return !error || icrc_solve(&solver, ip, size, error);
}

static void any_id_is_found_at_every_size(NO_STATE)
{
	struct sample sample;
	uint64_t seed = 1;

	for (uint32_t length = 0; length <= XROCE_MAX_MTU; length += 4) {
		uint32_t sent = seeded_next(&seed) & (0xffff0000 | IP_DF);

		build(&sample, &seed, length, sent, false);
		assert_true(is_taken(sample.ip, sample.body, sample.size));
		assert_int_equal(load_be32(sample.ip + 4), sent);
	}
}

static void the_flags_of_a_fragment_are_refused(NO_STATE)
{
	struct sample sample;
	uint64_t seed = 2;

	for (uint32_t flag = 1; flag <= IP_RF; flag <<= 1) {
		build(&sample, &seed, 100, 0x12340000 | flag, false);
		assert_int_equal(is_taken(sample.ip, sample.body, sample.size), flag == IP_DF);
	}
}

static void a_fault_rules_icrc_is_refused_at_every_size(NO_STATE)
{
	struct sample sample;
	uint64_t seed = 3;

	build(&sample, &seed, XROCE_MAX_MTU, IP_DF, true);

	/* The error is the same whatever the packet holds. */
	uint32_t error = icrc_error(NETWORK_IPV4, sample.ip, sample.body, sample.size);

	assert_int_not_equal(error, 0);
	for (uint32_t size = 16; size <= XROCE_MAX_FRAME; size += 4)
		assert_false(icrc_solve(&solver, sample.ip, size, error));
}

/* The docs promise one in 32,768, which makes 4 of these. */
static void nearly_all_damage_is_refused(NO_STATE)
{
	struct sample sample;
	unsigned int taken = 0;
	uint64_t seed = 4;

	build(&sample, &seed, 256, IP_DF, false);
	for (int i = 0; i < 4 * 32768; i++) {
		seeded_fill(&seed, sample.body + 12 + seeded_below(&seed, 248), 8);
		taken += is_taken(sample.ip, sample.body, sample.size);
	}
	assert_in_range(taken, 0, 12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_id_is_found_at_every_size),
		cmocka_unit_test(the_flags_of_a_fragment_are_refused),
		cmocka_unit_test(a_fault_rules_icrc_is_refused_at_every_size),
		cmocka_unit_test(nearly_all_damage_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
