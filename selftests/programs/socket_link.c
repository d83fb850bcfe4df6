/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The socket link on real sockets, without a daemon. Run it in a network namespace of its own. */
#include <arpa/inet.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/gid.h"
#include "link/capture_ring.h"
#include "link/faults.h"
#include "link/socket/encap.h"
#include "link/socket/socket_link.h"
#include "link/socket/sockets.h"
#include "link/socket/steering.h"
#include "link/udp_message.h"
#include "unit/support/seeded.h"
#include "unit/support/unit.h"

enum {
	ENDS = 5,
	SMALL_SLOT = 4,
	SCRAMBLE = 0x2545f491,
	LENGTH = XROCE_MIN_MTU,
	MOST_PACKETS = 256,
};

static struct end {
	struct link *link;
	struct xroce_link_counters counters;
	int sender;
	uint32_t moved_to; /* 0, or a number of the lane that has taken its QPs */
	unsigned int count;
	struct headers got[MOST_PACKETS];
	uint8_t last_sgid[GID_SIZE];
} ends[ENDS];

static const uint8_t link_local[GID_SIZE] = { 0xfe, 0x80, [15] = 7 };
static const uint8_t loopback[GID_SIZE] = { [10] = 0xff, 0xff, 127, 0, 0, 1 };
static uint8_t payload[LENGTH];
static uint16_t slot_size;
static struct xroce_device_info device = { .mtu = XROCE_MAX_MTU };
static struct capture_ring *ring;

static uint32_t qpn_of(uint32_t slot)
{
	return steering_qpn(SCRAMBLE, slot, 99);
}

static struct path path_to(const uint8_t *gid, uint16_t source_port)
{
	struct xroce_route route = { .local = gid == link_local, .ifindex = LOOPBACK_IFINDEX };
	struct path path;

	memcpy(route.sgid, gid == link_local ? link_local : loopback, GID_SIZE);
	memcpy(route.dgid, gid, GID_SIZE);
	path_init(&path, &route, &(struct path_options){ .source_port = source_port });
	return path;
}

static struct tx_packet packet_for(const struct path *path, uint32_t qpn, uint32_t psn)
{
	static const struct iovec piece = { payload, LENGTH };

	return (struct tx_packet){
		.headers = { .opcode = ROCE_RC | ROCE_SEND_ONLY, .dest_qp = qpn, .psn = psn },
		.path = path,
		.payload = &piece,
		.payload_count = 1,
		.length = LENGTH,
		.slot_size = slot_size,
	};
}

static void send_packets(const uint8_t *gid, uint32_t qpn, uint32_t count)
{
	struct path path = path_to(gid, 0);

	for (uint32_t psn = 0; psn < count; psn++) {
		struct tx_packet packet = packet_for(&path, qpn, psn);

		assert_int_equal(link_transmit(ends[1].link, &packet), 0);
	}
	link_flush(ends[1].link, clock_now());
}

static void note(void *context, const struct rx_packet *packet)
{
	struct end *end = context;
	uint32_t qpn = end->moved_to ?: packet->headers.dest_qp;

	if (end != &ends[steering_slot(SCRAMBLE, qpn)] && link_pass_on(end->link, packet, qpn))
		return;
	assert_int_equal(packet->length, LENGTH);
	assert_memory_equal(packet->payload, payload, LENGTH);
	assert_in_range(end->count, 0, MOST_PACKETS - 1);
	end->got[end->count++] = packet->headers;
	memcpy(end->last_sgid, packet->sgid, GID_SIZE);
}

/* Until that end has taken so many, good or bad. */
static void take(uint32_t slot, unsigned int packets)
{
	struct end *end = &ends[slot];
	unsigned int taken = 0;

	end->count = 0;
	while (taken < packets) {
		assert_int_equal(
			poll(&(struct pollfd){ end->link->traits.sockets[0], POLLIN, 0 }, 1, 20000),
			1);
		taken += link_receive(end->link, clock_now(), note, end);
	}
}

static void expect_in_order(uint32_t slot, unsigned int count)
{
	take(slot, count);
	assert_int_equal(ends[slot].count, count);
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(ends[slot].got[i].psn, i);
}

static int open_plain_socket(uint16_t *source_port)
{
	struct sockaddr_in6 bound = { 0 };
	socklen_t size = sizeof(bound);
	int fd;

	assert_int_equal(udp_socket_create_sender(&fd), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&bound, &size), 0);
	*source_port = ntohs(bound.sin6_port);
	return fd;
}

static void send_plainly(int fd, const struct gso_buffer *gso)
{
	struct udp_room room;
	struct msghdr message = udp_message(&room, gso, htons(ROCE_UDP_PORT), 0);

	assert_int_equal(sendmsg(fd, &message, 0), gso->size);
}

/* One GSO buffer with a packet for each QP number, as GRO would make it of an adapter's packets. */
static void send_joined(const uint32_t *qpns, uint32_t count, uint32_t damaged)
{
	static uint8_t bodies[GSO_BATCH_BYTES];
	uint16_t source_port;
	int fd = open_plain_socket(&source_port);
	struct gso_buffer gso = { path_to(loopback, source_port), .bodies = bodies };
	uint64_t seed = count;

	for (; gso.packets < count; gso.packets++) {
		struct tx_packet packet = packet_for(&gso.path, qpns[gso.packets], gso.packets);

		assert_true(packet_write_body(&packet, bodies + gso.size, seeded_next(&seed)));
		bodies[gso.size + 20] ^= gso.packets == damaged;
		gso.segment_size = packet_body_size(&packet);
		gso.size += gso.segment_size;
	}
	send_plainly(fd, &gso);
	close(fd);
}

static void every_number_of_a_slot_reaches_its_socket(NO_STATE)
{
	uint64_t seed = 1;

	for (int i = 0; i < 200; i++) {
		uint32_t slot = i % 2 ? 1 : 3,
			 qpn = steering_qpn(SCRAMBLE, slot, seeded_next(&seed));

		assert_int_equal(steering_slot(SCRAMBLE, qpn), slot);
		send_packets(loopback, qpn, 3);
		expect_in_order(slot, 3);
	}
	assert_int_equal(ends[1].counters.sent_trains, 200);
}

static void gso_buffers_for_another_lane_are_passed_on_whole(NO_STATE)
{
	uint64_t gso_buffers = ends[3].counters.rcvd_trains;

	ends[1].moved_to = qpn_of(3);
	send_packets(loopback, qpn_of(1), 20);
	take(1, 20);
	ends[1].moved_to = 0;
	assert_int_equal(ends[1].count, 0);
	assert_int_equal(ends[1].counters.forwarded_pkts, 20);
	ends[1].counters.forwarded_pkts = 0;
	expect_in_order(3, 20);
	assert_int_equal(ends[3].counters.rcvd_trains - gso_buffers, 1);
}

static void the_daemon_gets_qp_1(NO_STATE)
{
	send_packets(loopback, ROCE_CM_QPN, 1);
	expect_in_order(DAEMON_SLOT, 1);
}

static void packets_joined_to_anothers_are_passed_on(NO_STATE)
{
	send_joined((uint32_t[]){ qpn_of(1), qpn_of(3), qpn_of(1), ROCE_CM_QPN, qpn_of(3) }, 5, -1);
	take(1, 5);
	assert_int_equal(ends[1].count, 2);
	assert_int_equal(ends[1].counters.forwarded_pkts, 3);
	take(3, 2);
	assert_int_equal(ends[3].got[0].psn, 1);
	assert_int_equal(ends[3].got[1].psn, 4);
	take(DAEMON_SLOT, 1);
	assert_int_equal(ends[DAEMON_SLOT].got[0].psn, 3);
}

/* From here on that link is as the daemon has it. */
static void packets_joined_to_the_daemons_are_passed_on(NO_STATE)
{
	static struct xroce_fault_counts counts;
	struct end *end = &ends[DAEMON_SLOT];

	end->link = faults_wrap(end->link, (struct faults_owner){ .counts = &counts });
	send_joined((uint32_t[]){ ROCE_CM_QPN, qpn_of(3) }, 2, -1);
	take(DAEMON_SLOT, 2);
	assert_int_equal(end->count, 1);
	take(3, 1);
	assert_int_equal(ends[3].got[0].psn, 1);
}

static void a_damaged_packet_costs_only_itself(NO_STATE)
{
	for (uint32_t damaged = 0; damaged < 3; damaged++) {
		send_joined((uint32_t[]){ qpn_of(3), qpn_of(3), qpn_of(3) }, 3, damaged);
		take(3, 3);
		assert_int_equal(ends[3].count, 2);
		assert_int_equal(ends[3].counters.drop_bad_icrc, damaged + 1);
	}
}

static void no_packet_with_a_flipped_bit_is_delivered(NO_STATE)
{
	uint8_t body[XROCE_MAX_MTU];
	uint16_t source_port;
	int fd = open_plain_socket(&source_port);
	struct gso_buffer gso = { path_to(loopback, source_port), .packets = 1, .bodies = body };
	struct tx_packet packet = packet_for(&gso.path, qpn_of(3), 0);
	uint64_t seed = 4;

	gso.size = packet_body_size(&packet);
	for (uint32_t bit = NBBY * sizeof(struct roce_bth); bit < NBBY * gso.size; bit++) {
		assert_true(packet_write_body(&packet, body, seeded_next(&seed)));
		body[bit / NBBY] ^= 1 << bit % NBBY;
		send_plainly(fd, &gso);
		take(3, 1);
		assert_int_equal(ends[3].count, 0);
	}
	assert_true(packet_write_body(&packet, body, seeded_next(&seed)));
	send_plainly(fd, &gso);
	expect_in_order(3, 1);
	close(fd);
}

static void a_gid_that_the_host_lacks_works_within_it(NO_STATE)
{
	send_packets(link_local, qpn_of(3), 40);
	expect_in_order(3, 40);
	assert_memory_equal(ends[3].last_sgid, link_local, GID_SIZE);
}

/* From here on every GSO buffer is padded. */
static void padding_is_taken_off(NO_STATE)
{
	for (uint32_t mtu = 2 * LENGTH; mtu >= LENGTH; mtu /= 2) {
		slot_size = mtu + PADDED_OVERHEAD;
		send_packets(loopback, qpn_of(3), 40);
		expect_in_order(3, 40);
		send_packets(link_local, qpn_of(3), 40);
		expect_in_order(3, 40);
	}
}

static void an_encapsulated_datagram_needs_the_secret(NO_STATE)
{
	struct {
		struct encap_header encap;
		uint8_t body[XROCE_MAX_MTU];
	} whole = { { ENCAP_MARK, .dest_qp = htonl(qpn_of(3)), .secret = 41,
		      .path = path_to(link_local, 0) },
		    { 0 } };
	struct tx_packet packet = packet_for(&whole.encap.path, qpn_of(3), 0);
	uint16_t source_port;
	int fd = open_plain_socket(&source_port);

	assert_true(packet_write_body(&packet, whole.body, 0));
	whole.encap.segment_size = packet_body_size(&packet);
	for (unsigned int expected = 0; expected <= 1; expected++, whole.encap.secret++) {
		send_plainly(fd, &(struct gso_buffer){ path_to(loopback, source_port), .packets = 1,
						       .size = sizeof(whole.encap) +
							       whole.encap.segment_size,
						       .bodies = (uint8_t *)&whole });
		take(3, 1);
		assert_int_equal(ends[3].count, expected);
	}
	close(fd);
}

static void a_host_address_that_is_no_gid_is_refused(NO_STATE)
{
	send_packets((uint8_t[GID_SIZE]){ [10] = 0xff, 0xff, 127, 0, 0, 2 }, qpn_of(3), 1);
	take(3, 1);
	assert_int_equal(ends[3].count, 0);
	assert_int_equal(ends[3].counters.drop_foreign_address, 1);
}

/*
 * Noise of every short size, which includes what looks like the start of an encapsulated datagram.
 */
static void what_is_not_roce_is_counted(NO_STATE)
{
	uint64_t seed = 2, before = ends[DAEMON_SLOT].counters.drop_malformed;
	uint8_t noise[2 * sizeof(struct encap_header)];
	uint16_t source_port;
	int fd = open_plain_socket(&source_port);

	for (uint32_t size = 0; size < sizeof(noise); size++) {
		seeded_fill(&seed, noise, size);
		memcpy(noise, (uint8_t[]){ ENCAP_MARK, 0, 0, 0, 0, 0, 0, ROCE_CM_QPN }, 8);
		send_plainly(fd, &(struct gso_buffer){ path_to(loopback, source_port), .packets = 1,
						       .size = size, .bodies = noise });
		take(DAEMON_SLOT, 1);
	}
	assert_int_equal(ends[DAEMON_SLOT].counters.drop_malformed - before, sizeof(noise));
	close(fd);
}

/* The capture shows what was sent: each packet with ID 0, and the ICRC for that. */
static void a_gso_buffer_that_the_kernel_refuses_leaves_packet_by_packet(NO_STATE)
{
	static struct capture_reader reader;
	uint64_t gso_buffers = ends[1].counters.sent_trains;
	struct rx_packet packet;

	assert_int_equal(
		setsockopt(ends[1].sender, SOL_SOCKET, SO_NO_CHECK, &(int){ 1 }, sizeof(int)), 0);
	ring->on = true;
	send_packets(loopback, qpn_of(3), 10);
	expect_in_order(3, 10);
	assert_int_equal(ends[1].counters.sent_trains, gso_buffers);
	assert_int_equal(ring->head, 10);
	for (const struct xroce_capture_record *record;
	     (record = capture_ring_next(ring, &reader));)
		assert_int_equal(packet_parse(&packet, record->frame, record->length), PARSE_OK);
}

static void count_packet(void *count, __attribute__((unused)) const struct rx_packet *packet)
{
	++*(uint32_t *)count;
}

/* Nothing reads meanwhile, and each packet comes alone, which costs the most. */
static void a_whole_window_fits_a_buffer_of_208_kib(NO_STATE)
{
	static uint8_t bytes[XROCE_MAX_MTU];
	struct path path = path_to(loopback, 0);
	struct link *small = ends[SMALL_SLOT].link;

	for (device.mtu = XROCE_MIN_MTU; device.mtu <= XROCE_MAX_MTU; device.mtu *= 2) {
		struct tx_packet packet = packet_for(&path, qpn_of(SMALL_SLOT), 0);
		uint32_t arrived = 0;

		packet.payload = &(struct iovec){ bytes, device.mtu };
		packet.length = device.mtu;
		link_configure(small, &device);
		assert_in_range(small->traits.window, 32, 1024);
		for (uint32_t i = 0; i < small->traits.window; i++) {
			assert_int_equal(link_transmit(ends[1].link, &packet), 0);
			link_flush(ends[1].link, clock_now());
		}
		while (arrived < small->traits.window &&
		       poll(&(struct pollfd){ small->traits.sockets[0], POLLIN, 0 }, 1, 5000))
			link_receive(small, clock_now(), count_packet, &arrived);
		assert_int_equal(arrived, small->traits.window);
	}
}

static void the_capture_passes_over_a_writer_that_has_died(NO_STATE)
{
	static struct capture_reader reader;
	struct path path = path_to(loopback, 0);

	ring->head++;
	capture_ring_add(ring, &path, payload, LENGTH, 0, true);
	assert_null(capture_ring_next(ring, &reader));
	reader.stalled_since -= 2 * SECOND;
	assert_non_null(capture_ring_next(ring, &reader));
	assert_int_equal(ring->missed, 1);
}

static int open_ends(NO_STATE)
{
	struct xroce_port_layout layout = {
		.uses_gso = true, .udp_port = ROCE_UDP_PORT, .scramble = SCRAMBLE, .secret = 42
	};
	int memfd = memfd_create("capture", 0), fds[XROCE_UDP_FDS];

	seeded_fill(&(uint64_t){ 3 }, payload, LENGTH);
	assert_int_equal(ftruncate(memfd, sizeof(*ring)), 0);
	ring = capture_ring_map(memfd);
	for (int i = 0; i < 2; i++) {
		device.gids[i].type = XROCE_GID_ROCE_V2;
		memcpy(device.gids[i].raw, i ? loopback : link_local, GID_SIZE);
	}
	for (struct end *end = ends; end < ends + ENDS; end++) {
		int *receiver = &fds[XROCE_UDP_FD_RECEIVE];

		assert_int_equal(end == ends ? udp_socket_found_group(receiver, &layout.udp_port)
					     : udp_socket_join_group(receiver, layout.udp_port),
				 0);
		if (end == &ends[SMALL_SLOT])
			setsockopt(*receiver, SOL_SOCKET, SO_RCVBUF, &(int){ 208 << 10 },
				   sizeof(int));
		assert_int_equal(udp_socket_create_sender(&end->sender), 0);
		fds[XROCE_UDP_FD_SEND] = end->sender;
		fds[XROCE_UDP_FD_CAPTURE] = dup(memfd);
		assert_int_equal(socket_link_kind.open(&end->link, &layout, fds, &end->counters),
				 0);
		link_configure(end->link, &device);
	}
	return steering_attach(fds[XROCE_UDP_FD_RECEIVE], SCRAMBLE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_number_of_a_slot_reaches_its_socket),
		cmocka_unit_test(gso_buffers_for_another_lane_are_passed_on_whole),
		cmocka_unit_test(the_daemon_gets_qp_1),
		cmocka_unit_test(packets_joined_to_anothers_are_passed_on),
		cmocka_unit_test(packets_joined_to_the_daemons_are_passed_on),
		cmocka_unit_test(a_damaged_packet_costs_only_itself),
		cmocka_unit_test(no_packet_with_a_flipped_bit_is_delivered),
		cmocka_unit_test(a_gid_that_the_host_lacks_works_within_it),
		cmocka_unit_test(an_encapsulated_datagram_needs_the_secret),
		cmocka_unit_test(a_host_address_that_is_no_gid_is_refused),
		cmocka_unit_test(what_is_not_roce_is_counted),
		cmocka_unit_test(a_whole_window_fits_a_buffer_of_208_kib),
		cmocka_unit_test(padding_is_taken_off),
		cmocka_unit_test(a_gso_buffer_that_the_kernel_refuses_leaves_packet_by_packet),
		cmocka_unit_test(the_capture_passes_over_a_writer_that_has_died),
	};

	return cmocka_run_group_tests(tests, open_ends, NULL);
}
