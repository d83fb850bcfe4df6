/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which packets share a GSO buffer, and which buffers share a batch. */
#include "link/gso.h"

#include <sys/mman.h>

#include "base/user_memory.h"
#include "unit/support/fabric.h"
#include "unit/support/seeded.h"
#include "unit/support/unit.h"

static struct gso_batch batch;
static struct path ipv4, ipv6;
static uint8_t payload[XROCE_MAX_MTU];
static uint32_t added;

static int start_afresh(NO_STATE)
{
	struct xroce_route routes[] = { test_route(NETWORK_IPV4, false),
					test_route(NETWORK_IPV6, false) };

	path_init(&ipv4, &routes[0], &(struct path_options){ 0 });
	path_init(&ipv6, &routes[1], &(struct path_options){ 0 });
	seeded_fill(&(uint64_t){ 1 }, payload, sizeof(payload));
	gso_batch_clear(&batch);
	added = 0;
	return 0;
}

static int add_from(void *bytes, const struct path *path, uint32_t qpn, uint32_t length)
{
	struct tx_packet packet = { { ROCE_SEND_ONLY, .dest_qp = qpn, .psn = added },
				    path,
				    &(struct iovec){ bytes, length },
				    1,
				    .length = length,
				    .local_qp = qpn };
	int error = gso_batch_add(&batch, &packet);

	added += !error;
	return error;
}

static int add(uint32_t length)
{
	return add_from(payload, &ipv4, 10, length);
}

/* Splits the GSO buffer as UDP segmentation does, and parses each packet. Returns the next PSN. */
static uint32_t expect_sound_gso_buffer(const struct gso_buffer *gso, uint32_t psn)
{
	assert_in_range(gso->packets, 1, XROCE_MAX_GSO_PACKETS);
	assert_in_range(gso->path.header_size + gso->size, 0, UINT16_MAX);
	assert_int_equal((gso->size - 1) / gso->segment_size + 1, gso->packets);
	for (uint32_t i = 0; i < gso->packets; i++) {
		uint32_t offset = i * gso->segment_size;
		uint32_t size = MIN(gso->segment_size, gso->size - offset);
		uint8_t frame[XROCE_MAX_FRAME];
		struct rx_packet packet;

		path_write_header(&gso->path, frame, size, i);
		memset(frame, 0, sizeof(struct xroce_stamp));
		memcpy(frame + gso->path.header_size, gso->bodies + offset, size);
		assert_int_equal(packet_parse(&packet, frame, gso->path.header_size + size),
				 PARSE_OK);
		assert_int_equal(packet.headers.dest_qp, gso->dest_qp);
		assert_int_equal(packet.headers.psn, psn++);
		assert_true(!memcmp(packet.payload, payload, packet.length));
	}
	return psn;
}

static void expect_every_packet_in_order(void)
{
	uint32_t psn = 0;

	for (unsigned int i = 0; i < batch.count; i++)
		psn = expect_sound_gso_buffer(&batch.buffers[i], psn);
	assert_int_equal(psn, added);
}

static void expect_gso_buffers(const uint32_t *packets, size_t count)
{
	assert_int_equal(batch.count, count);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(batch.buffers[i].packets, packets[i]);
	expect_every_packet_in_order();
}

#define expect_gso_buffers_of(...) \
	expect_gso_buffers((uint32_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((uint32_t[]){ __VA_ARGS__ })))

static void shorter_packet_ends_a_gso_buffer_and_a_longer_one_starts_the_next(NO_STATE)
{
	const uint32_t lengths[] = { 1024, 1024, 8, 8, 8, 1024, 1024 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		add(lengths[i]);
	expect_gso_buffers_of(3, 2, 2);
}

static void gso_buffer_has_one_qp_and_one_path(NO_STATE)
{
	add_from(payload, &ipv4, 10, 8);
	add_from(payload, &ipv4, 11, 8);
	add_from(payload, &ipv6, 11, 8);
	add_from(payload, &ipv6, 11, 8);
	expect_gso_buffers_of(1, 1, 2);
}

static void gso_buffer_ends_at_the_most_packets_that_the_kernel_takes(NO_STATE)
{
	for (int i = 0; i <= XROCE_MAX_GSO_PACKETS; i++)
		add(8);
	expect_gso_buffers_of(XROCE_MAX_GSO_PACKETS, 1);
}

static void gso_buffer_ends_before_64_kib(NO_STATE)
{
	for (int i = 0; i < 16; i++)
		add(4096);
	expect_gso_buffers_of(15, 1);
}

static void gso_buffer_that_has_been_sent_takes_no_more(NO_STATE)
{
	add(8);
	batch.sent++;
	add(8);
	expect_gso_buffers_of(1, 1);
}

static void batch_without_a_free_gso_buffer_still_fills_its_last(NO_STATE)
{
	uint32_t qpn = 10;

	while (!add_from(payload, &ipv4, qpn, 8))
		qpn++;
	assert_int_equal(batch.count, GSO_BUFFERS_PER_BATCH);
	assert_int_equal(add_from(payload, &ipv4, qpn - 1, 8), 0);
	expect_every_packet_in_order();
}

static void payload_that_is_gone_leaves_the_batch_as_it_was(NO_STATE)
{
	void *gone = mmap(NULL, 8, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	user_memory_protect();
	add(8);
	assert_int_equal(add_from(gone, &ipv4, 10, 8), EFAULT);
	assert_int_equal(add_from(gone, &ipv4, 11, 8), EFAULT);
	add(8);
	expect_gso_buffers_of(2);
	munmap(gone, 8);
}

static void any_packets_come_out_of_a_full_batch_as_they_went_in(NO_STATE)
{
	uint64_t seed = 1;

	for (int round = 0; round < 300; round++) {
		uint32_t mtu = 256 << seeded_below(&seed, 5), run = 1 + seeded_below(&seed, 100);
		const struct path *path = round % 2 ? &ipv4 : &ipv6;
		uint32_t qpn = 10;
		int error;

		start_afresh(NULL);
		do {
			qpn += seeded_one_in(&seed, run);
			error = add_from(payload, path, qpn,
					 seeded_one_in(&seed, run) ? seeded_below(&seed, mtu)
								   : mtu);
		} while (!error);
		assert_int_equal(error, EAGAIN);
		assert_in_range(batch.used, 1, sizeof(batch.bytes));
		expect_every_packet_in_order();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			shorter_packet_ends_a_gso_buffer_and_a_longer_one_starts_the_next,
			start_afresh),
		cmocka_unit_test_setup(gso_buffer_has_one_qp_and_one_path, start_afresh),
		cmocka_unit_test_setup(gso_buffer_ends_at_the_most_packets_that_the_kernel_takes,
				       start_afresh),
		cmocka_unit_test_setup(gso_buffer_ends_before_64_kib, start_afresh),
		cmocka_unit_test_setup(gso_buffer_that_has_been_sent_takes_no_more, start_afresh),
		cmocka_unit_test_setup(batch_without_a_free_gso_buffer_still_fills_its_last,
				       start_afresh),
		cmocka_unit_test_setup(payload_that_is_gone_leaves_the_batch_as_it_was,
				       start_afresh),
		cmocka_unit_test_setup(any_packets_come_out_of_a_full_batch_as_they_went_in,
				       start_afresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
