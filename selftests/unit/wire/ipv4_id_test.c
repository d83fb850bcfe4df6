/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Checking the ICRC of a packet whose IPv4 ID and flags are hidden, as they are behind a socket. */
#include <glob.h>
#include <netinet/ip.h>

#include "base/bytes.h"
#include "base/gid.h"
#include "unit/support/capture_file.h"
#include "unit/support/seeded.h"
#include "unit/support/unit.h"
#include "wire/icrc.h"
#include "wire/ipv4_id.h"
#include "wire/packet.h"

enum scheme {
	GSO_BUFFERS,
	CONSTANT,
	COUNTER,
	COUNTER_WITH_GAPS,
	RANDOM,
	SCHEMES
};

struct sender {
	enum scheme scheme;
	uint16_t flags, id, port;
	bool spoils_icrc;
	uint8_t frame[XROCE_MAX_FRAME];
	uint8_t *ip, *body;
	uint32_t size;
};

static struct ipv4_ids ids;
static uint8_t payload[XROCE_MAX_MTU];
static uint64_t seed = 1;
/* The bits of a body that solving alone would miss. */
static const uint32_t disguised[] = { 173 * NBBY + 3, 1834 * NBBY + 6 };

static struct sender foreign_sender(enum scheme scheme, uint16_t flags)
{
	memset(&ids, 0, sizeof(ids));
	return (struct sender){ .scheme = scheme, .flags = flags, .id = seeded_next(&seed) };
}

static void build_next(struct sender *sender, uint32_t length)
{
	struct xroce_route route = { 0 };
	struct path path;

	if (sender->scheme == GSO_BUFFERS)
		sender->id = sender->id < 63 && seeded_one_in(&seed, 2) ? sender->id + 1 : 0;
	else if (sender->scheme == RANDOM)
		sender->id = seeded_next(&seed);
	else if (sender->scheme != CONSTANT)
		sender->id += 1 + (sender->scheme == COUNTER ? 0 : seeded_below(&seed, 300));
	gid_from_ipv4(route.sgid, (uint8_t[]){ 192, 0, 2, 1 });
	gid_from_ipv4(route.dgid, (uint8_t[]){ 192, 0, 2, 2 });
	path_init(&path, &route, &(struct path_options){ .source_port = 50000 + sender->port });
	store_be16(path.header + path.network_offset + 6, sender->flags);

	struct tx_packet packet = { .headers.opcode = ROCE_RC | ROCE_SEND_ONLY,
				    .path = &path,
				    .payload = &(struct iovec){ payload, length },
				    .payload_count = 1,
				    .length = length,
				    .spoil_icrc = sender->spoils_icrc };

	sender->ip = sender->frame + path.network_offset;
	sender->body = sender->frame + path.header_size;
	sender->size = packet_body_size(&packet);
	assert_true(packet_write_body(&packet, sender->body, sender->id));
	path_write_header(&path, sender->frame, sender->size, sender->id);
}

static bool is_taken(uint8_t *ip, const uint8_t *body, uint32_t size)
{
	store_be32(ip + 4, 0);
	return ipv4_id_recover(&ids, ipv4_peer_of(&ids, ip), ip, body, size);
}

static bool arrives(struct sender *sender, uint32_t length)
{
	build_next(sender, length);
	if (!is_taken(sender->ip, sender->body, sender->size))
		return false;
	assert_int_equal(load_be16(sender->ip + 4), sender->id);
	assert_int_equal(load_be16(sender->ip + 6), sender->flags);
	return true;
}

static bool arrives_flipped(struct sender *sender, uint32_t length, uint32_t bit)
{
	build_next(sender, length);
	sender->body[bit / NBBY] ^= 1 << bit % NBBY;
	return is_taken(sender->ip, sender->body, sender->size);
}

static struct sender acquaintance(enum scheme scheme, uint16_t flags)
{
	struct sender sender = foreign_sender(scheme, flags);

	for (int i = 0; i < 32; i++)
		assert_true(arrives(&sender, 0));
	return sender;
}

static void every_scheme_works_at_every_size_and_after_loss(NO_STATE)
{
	for (int kind = 0; kind < 2 * SCHEMES; kind++) {
		struct sender sender = foreign_sender(kind / 2, kind % 2 ? 0 : IP_DF);

		for (uint32_t length = 0; length <= XROCE_MAX_MTU; length += 4) {
			for (int lost = 0; length % 256 == 0 && lost < 100; lost++)
				build_next(&sender, 0);
			assert_true(arrives(&sender, length));
		}
	}
}

static void every_captured_packet_is_taken(NO_STATE)
{
	static struct captured_frame frames[64];
	unsigned int taken = 0;
	glob_t files;

	assert_int_equal(glob("selftests/captures/*.pcap", 0, NULL, &files), 0);
	for (char **name = files.gl_pathv; *name; name++) {
		for (size_t i = 0, count = capture_file_read(*name, frames, 64); i < count; i++) {
			struct rx_packet packet;
			const uint8_t *body;
			uint32_t size;

			assert_true(packet_parse_network(&packet, frames[i].bytes, frames[i].size,
							 &body, &size));
			if (packet.network == NETWORK_IPV4)
				taken += is_taken((uint8_t *)packet.network_header, body, size);
		}
	}
	globfree(&files);
	assert_int_equal(taken, 227);
}

/* A flip's effect depends only on its distance from the header, so the longest packet has all. */
static void no_bit_of_the_longest_packet_can_flip_unseen(NO_STATE)
{
	struct sender sender = acquaintance(RANDOM, IP_DF);
	static uint8_t zeros[XROCE_MTU_OVERHEAD + XROCE_MAX_MTU];
	uint32_t size = sizeof(zeros), icrc;

	icrc = htole32(icrc_compute(NETWORK_IPV4, sender.ip, zeros, size - sizeof(icrc)));
	memcpy(zeros + size - sizeof(icrc), &icrc, sizeof(icrc));
	for (uint32_t bit = 0; bit < NBBY * size; bit++) {
		bool covered = bit / NBBY != 4; /* FECN and BECN may change */

		zeros[bit / NBBY] ^= 1 << bit % NBBY;
		assert_int_equal(is_taken(sender.ip, zeros, size), !covered);
		zeros[bit / NBBY] ^= 1 << bit % NBBY;
	}
}

static void a_disguised_flip_is_refused_at_every_size_in_every_scheme(NO_STATE)
{
	for (int kind = 0; kind < 2 * SCHEMES; kind++) {
		struct sender sender = acquaintance(kind / 2, kind % 2 ? 0 : IP_DF);

		for (uint32_t length = 0; length <= XROCE_MAX_MTU; length += 4) {
			assert_true(arrives(&sender, length));
			for (size_t i = 0; i < 2 && disguised[i] < NBBY * sender.size; i++)
				assert_false(arrives_flipped(&sender, length, disguised[i]));
		}
	}
}

static void a_disguised_flip_is_refused_in_a_peers_first_packet(NO_STATE)
{
	for (int i = 0; i < 100 * SCHEMES; i++) {
		struct sender sender = foreign_sender(i % SCHEMES, IP_DF);

		assert_false(arrives_flipped(&sender, 2048, disguised[i % 2]));
		assert_true(arrives(&sender, 2048));
	}
}

static void a_bit_that_always_flips_never_passes_where_ids_are_predictable(NO_STATE)
{
	struct sender sender;

	for (int kind = 0; kind < 4; kind++) {
		sender = acquaintance(kind / 2 ? GSO_BUFFERS : COUNTER, IP_DF);
		for (int i = 0; i < 200; i++)
			assert_false(arrives_flipped(&sender, 2048, disguised[kind % 2]));
	}
}

static void a_packet_refused_by_bad_luck_passes_when_sent_again(NO_STATE)
{
	struct sender sender = foreign_sender(COUNTER, IP_DF);

	/* It looks like one with ID 0 and a flipped bit. */
	sender.id = 0x37b6 - 1;
	assert_false(arrives(&sender, 1024));
	assert_true(arrives(&sender, 1024));

	for (enum scheme scheme = 0; scheme < SCHEMES; scheme++) {
		sender = foreign_sender(scheme, 0);
		assert_false(arrives(&sender, 1024));
		assert_true(arrives(&sender, 1024));
	}
}

static void a_peer_may_change_its_habits(NO_STATE)
{
	struct sender sender = acquaintance(GSO_BUFFERS, IP_DF);

	sender.scheme = RANDOM;
	assert_false(arrives(&sender, 1024));
	assert_true(arrives(&sender, 1024));
	sender.flags = 0;
	for (int i = 0; i < 8; i++)
		assert_int_equal(arrives(&sender, 1024), i >= 3);
}

static void peers_do_not_disturb_each_other(NO_STATE)
{
	static struct sender senders[100];

	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		senders[i] = foreign_sender(i % SCHEMES, i % 2 ? 0 : IP_DF);
		senders[i].port = i;
	}
	for (uint32_t round = 0; round < 50; round++)
		for (size_t i = 0; i < ARRAY_SIZE(senders); i++)
			assert_int_equal(arrives(&senders[i], 1024), round || senders[i].flags);
}

static void the_flags_of_a_fragment_are_refused(NO_STATE)
{
	for (uint32_t flag = 1; flag <= IP_RF; flag <<= 1) {
		struct sender sender = foreign_sender(RANDOM, flag);

		for (int i = 0; i < 8; i++)
			assert_int_equal(arrives(&sender, 100), flag == IP_DF);
	}
}

static void a_fault_rules_icrc_is_refused_at_every_size(NO_STATE)
{
	struct sender sender = acquaintance(RANDOM, IP_DF);

	sender.spoils_icrc = true;
	for (uint32_t length = 0; length <= XROCE_MAX_MTU; length += 4)
		assert_false(arrives(&sender, length));
}

static unsigned int damaged_packets_taken(enum scheme scheme, unsigned int count)
{
	struct sender sender = acquaintance(scheme, IP_DF);
	unsigned int taken = 0;

	build_next(&sender, 256);
	while (count--) {
		seeded_fill(&seed, sender.body + 12 + seeded_below(&seed, 248), 8);
		taken += is_taken(sender.ip, sender.body, sender.size);
	}
	return taken;
}

/* The docs promise one in 65,536, which makes 4 of these, and one in 2^26 with xroce's numbering.
 */
static void nearly_all_other_damage_is_refused(NO_STATE)
{
	assert_in_range(damaged_packets_taken(RANDOM, 4 * 65536), 0, 12);
	assert_int_equal(damaged_packets_taken(GSO_BUFFERS, 8 * 65536), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_scheme_works_at_every_size_and_after_loss),
		cmocka_unit_test(every_captured_packet_is_taken),
		cmocka_unit_test(no_bit_of_the_longest_packet_can_flip_unseen),
		cmocka_unit_test(a_disguised_flip_is_refused_at_every_size_in_every_scheme),
		cmocka_unit_test(a_disguised_flip_is_refused_in_a_peers_first_packet),
		cmocka_unit_test(a_bit_that_always_flips_never_passes_where_ids_are_predictable),
		cmocka_unit_test(a_packet_refused_by_bad_luck_passes_when_sent_again),
		cmocka_unit_test(a_peer_may_change_its_habits),
		cmocka_unit_test(peers_do_not_disturb_each_other),
		cmocka_unit_test(the_flags_of_a_fragment_are_refused),
		cmocka_unit_test(a_fault_rules_icrc_is_refused_at_every_size),
		cmocka_unit_test(nearly_all_other_damage_is_refused),
	};

	seeded_fill(&seed, payload, sizeof(payload));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
