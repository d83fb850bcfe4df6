/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory link: order across both links, sleep, a full ring, and a peer that lies. */
#include <errno.h>
#include <net/ethernet.h>
#include <pthread.h>
#include <sys/mman.h>

#include "unit/support/neighbours.h"
#include "unit/support/seeded.h"
#include "unit/support/unit.h"

static struct neighbours *all;
static struct neighbour *a, *b, *c;

static int set_up(NO_STATE)
{
	all = neighbours_open();
	a = &all->of[0], b = &all->of[1], c = &all->of[2];
	return 0;
}

static int tear_down(NO_STATE)
{
	neighbours_close(all);
	return 0;
}

static void expect_all_to_arrive(struct neighbour *from, struct neighbour *to)
{
	neighbour_receive(to);
	assert_int_equal(to->received[neighbour_index(from)], from->sent[neighbour_index(to)]);
}

static uint32_t waiting_frames(const struct neighbour *self)
{
	return self->frames_sent - self->frames_taken;
}

static void take_random_step(uint64_t *random)
{
	struct neighbour *self = &all->of[seeded_below(random, NEIGHBOURS)];
	struct neighbour *other = &all->of[seeded_below(random, NEIGHBOURS)];
	uint32_t most = seeded_one_in(random, 2) ? XROCE_MAX_MTU : 64;

	switch (seeded_below(random, 16)) {
	case 0:
		self->directory->capturing = seeded_one_in(random, 4);
		break;
	case 1:
		neighbour_serve_lookups(self);
		break;
	case 2:
		link_rest(self->link);
		break;
	case 3:
		all->now += seeded_below(random, 3 * MILLISECOND);
		break;
	case 4 ... 5:
		link_receive(self->link, all->now, neighbour_check, self);
		break;
	case 6:
		neighbour_receive(self);
		break;
	case 7 ... 9:
		link_flush(self->link, all->now);
		break;
	default:
		for (uint32_t count = seeded_below(random, 100); count; count--)
			neighbour_transmit(self, other, most - seeded_below(random, 65));
	}
}

static void order_holds_through_every_change_of_link(NO_STATE)
{
	uint64_t random = 1;

	for (int step = 0; step < 6000; step++)
		take_random_step(&random);
	for (int from = 0; from < NEIGHBOURS; from++)
		link_flush(all->of[from].link, all->now);
	for (int from = 0; from < NEIGHBOURS; from++)
		for (int to = 0; to < NEIGHBOURS; to++)
			expect_all_to_arrive(&all->of[from], &all->of[to]);
	assert_in_range(a->counters.sent_by_memory, 5000, UINT32_MAX);
	assert_in_range(a->counters.sent_bells, 100, UINT32_MAX);
}

static void ring_waits_for_what_the_ordinary_link_still_carries(NO_STATE)
{
	neighbour_send(a, b, 8);
	neighbour_serve_lookups(a);
	neighbour_send(a, b, 8);
	assert_int_equal(a->counters.sent_by_memory, 1);
	b->delayed = waiting_frames(b);
	neighbour_receive(b);
	assert_int_equal(b->received[0], 0);
	b->delayed = 0;
	expect_all_to_arrive(a, b);
}

static void lost_wakeup_holds_the_ring_up_only_until_its_deadline(NO_STATE)
{
	neighbour_send(a, b, 8);
	neighbour_serve_lookups(a);
	b->loses_frames = true;
	neighbour_send(a, b, 8);
	neighbour_receive(b);
	assert_int_equal(b->received[0], 1);
	assert_int_equal(link_rest(b->link), all->now + 10 * MILLISECOND);
	all->now += 10 * MILLISECOND;
	expect_all_to_arrive(a, b);
	assert_true(link_rest(b->link) == NEVER);
}

static void packet_that_leaves_the_ring_does_not_overtake_a_lost_wakeup(NO_STATE)
{
	neighbour_send(a, b, 8);
	neighbour_serve_lookups(a);
	b->loses_frames = true;
	neighbour_send(a, b, 8);
	b->loses_frames = false;
	a->directory->capturing = true;
	neighbour_send(a, b, 8);
	expect_all_to_arrive(a, b);
}

static void ended_peers_ring_is_read_first_and_its_pages_go(NO_STATE)
{
	neighbours_introduce(a, b);
	neighbours_introduce(c, b);
	for (int i = 0; i < 4 * LINK_BATCH; i++) {
		neighbour_send(a, b, 8);
		neighbour_send(c, b, 8);
	}
	for (int i = 0; i < 4; i++) {
		assert_true(memory_link_hasten(b->memory, 0));
		link_receive(b->link, all->now, neighbour_check, b);
	}
	assert_false(memory_link_hasten(b->memory, 0));
	assert_int_equal(b->received[0], a->sent[1]);
	ring_pair_discard(memory_link_remove(b->memory, 0));
	/* Linux refuses this for memory that is not mapped. */
	if (!madvise(NULL, 1, MADV_REMOVE)) {
		print_message("MADV_REMOVE is ignored here, as under qemu-user\n");
		skip();
	}
	assert_int_equal(a->ring_pairs[1]->ends[0].head, 0);
}

static void only_a_reader_that_sleeps_gets_a_wakeup_and_only_one(NO_STATE)
{
	neighbours_introduce(a, b);
	neighbour_send(a, b, 8);
	assert_int_equal(waiting_frames(b), 0);
	assert_int_equal(link_rest(b->link), 0);
	expect_all_to_arrive(a, b);
	assert_true(link_rest(b->link) == NEVER);
	neighbour_send(a, b, 8);
	neighbour_send(a, b, 8);
	assert_int_equal(waiting_frames(b), 1);
	expect_all_to_arrive(a, b);
}

/* That is what the daemon sees, and stands in for. */
static void reader_that_was_stopped_while_it_polled_gets_a_wakeup_with_the_probe(NO_STATE)
{
	neighbours_introduce(a, b);
	neighbour_send(a, b, 8);
	all->now += 8 * MILLISECOND;
	neighbour_send(a, b, 8);
	assert_int_equal(waiting_frames(b), 1);
}

static void pause_and_send(struct neighbour *from, struct neighbour *to, bool reader_polls)
{
	all->now += 8 * MILLISECOND;
	if (reader_polls)
		neighbour_receive(to);
	neighbour_send(from, to, 8);
	to->delayed = waiting_frames(to);
}

static void reader_that_keeps_up_needs_no_wakeup_after_a_pause(NO_STATE)
{
	neighbours_introduce(a, b);
	for (int i = 0; i < 3; i++) {
		pause_and_send(a, b, true);
		expect_all_to_arrive(a, b);
	}
}

static void reader_that_was_stopped_after_reading_its_clock_waits_for_the_wakeup(NO_STATE)
{
	uint64_t before_the_stop = all->now;

	neighbours_introduce(a, b);
	pause_and_send(a, b, false);
	for (int i = 0; i < 2; i++)
		link_receive(b->link, i ? all->now : before_the_stop, neighbour_check, b);
	assert_int_equal(b->received[0], a->sent[1] - 1);
	b->delayed = 0;
	expect_all_to_arrive(a, b);
}

static void note_sender(void *order, const struct rx_packet *packet)
{
	neighbour_check(b, packet);
	*strchr(order, 0) = packet->headers.source_qp == a->qpn ? 'a' : 'c';
}

static void what_has_waited_arrives_in_the_order_of_its_sending(NO_STATE)
{
	static const char senders[] = "accacaaca";
	char order[sizeof(senders)] = "";

	neighbours_introduce(a, b);
	neighbours_introduce(c, b);
	for (const char *sender = senders; *sender; sender++) {
		all->now += 5 * MILLISECOND;
		/* Two take the ordinary link. */
		c->directory->capturing = sender == senders + 2 || sender == senders + 7;
		neighbour_send(*sender == 'a' ? a : c, b, 8);
	}
	while (link_receive(b->link, all->now, note_sender, order))
		;
	assert_string_equal(order, senders);
}

static void note_link(void *order, const struct rx_packet *packet)
{
	*strchr(order, 0) = packet->headers.source_qp == a->qpn ? 'r' : 'o';
}

/* Of a packet in the ring, and a later one from another host on the ordinary link. */
static void expect_order(uint8_t opcode, const char *expected)
{
	struct path path = all->path;
	char order[3] = "";

	path.header[ETH_ALEN + 1] ^= 1;
	neighbour_send(a, b, 8);
	link_transmit(&c->ordinary,
		      &(struct tx_packet){ { opcode, .dest_qp = b->qpn }, .path = &path });
	link_receive(b->link, all->now, note_link, order);
	assert_string_equal(order, expected);
}

static void only_the_start_of_another_hosts_request_costs_a_look_at_every_ring(NO_STATE)
{
	neighbours_introduce(a, b);
	expect_order(ROCE_RC | ROCE_WRITE_ONLY, "ro");
	expect_order(ROCE_RC | ROCE_WRITE_FIRST, "ro");
	expect_order(ROCE_RC | ROCE_WRITE_MIDDLE, "or");
	expect_order(ROCE_RC | ROCE_ACK, "or");
}

static void many_lost_wakeups_cost_one_wait(NO_STATE)
{
	neighbours_introduce(a, b);
	b->loses_frames = true;
	for (int i = 0; i < 100; i++) {
		all->now += 5 * MILLISECOND;
		neighbour_send(a, b, 8);
	}
	neighbour_receive(b);
	all->now += 10 * MILLISECOND;
	expect_all_to_arrive(a, b);
}

static void barrier_that_no_wakeup_will_name_is_given_up_though_others_come(NO_STATE)
{
	neighbours_introduce(a, b);

	uint8_t *next = a->ring_pairs[1]->bytes[0] + a->ring_pairs[1]->ends[0].head;

	neighbour_send(a, b, 8);
	((struct record *)next)->barrier += 1000;
	for (int i = 0; i < 4; i++) {
		all->now += 5 * MILLISECOND;
		neighbour_send(a, b, 8);
		neighbour_receive(b);
	}
	expect_all_to_arrive(a, b);
}

static void fill_ring(struct neighbour *from, struct neighbour *to)
{
	int error;

	while (!(error = neighbour_send(from, to, XROCE_MAX_MTU)))
		;
	assert_int_equal(error, ENOSPC);
}

static void full_ring_refuses_only_its_own_packets_and_not_for_long(NO_STATE)
{
	neighbours_introduce(a, b);
	neighbours_introduce(a, c);
	fill_ring(a, b);
	assert_in_range(link_deadline(a->link), all->now + 1, all->now + MILLISECOND);
	assert_int_equal(neighbour_send(a, c, 8), 0);
	expect_all_to_arrive(a, c);

	all->now += 3 * MILLISECOND;
	link_flush(a->link, all->now);
	assert_int_equal(neighbour_send(a, b, 8), 0);
	/* The packet, behind a wake-up. */
	assert_int_equal(waiting_frames(b), 2);
	/* All that is due is the sweep, a second after the first packet. */
	assert_int_equal(link_deadline(a->link), 2 * SECOND);
	expect_all_to_arrive(a, b);

	uint64_t before = a->counters.sent_by_memory;

	neighbour_send(a, b, 8);
	assert_int_equal(a->counters.sent_by_memory, before + 1);
	expect_all_to_arrive(a, b);
}

static void writer_is_due_as_soon_as_there_is_room(NO_STATE)
{
	neighbours_introduce(a, b);
	fill_ring(a, b);
	expect_all_to_arrive(a, b);
	assert_int_equal(link_deadline(a->link), 0);
}

static void light_traffic_stays_on_a_rings_first_pages(NO_STATE)
{
	static const uint8_t untouched[XROCE_RING_SIZE - (16 << 10)];

	neighbours_introduce(a, b);
	for (int i = 0; i < 1000; i++) {
		neighbour_send(a, b, XROCE_MAX_MTU);
		expect_all_to_arrive(a, b);
	}
	assert_true(!memcmp(a->ring_pairs[1]->bytes[0] + (16 << 10), untouched, sizeof(untouched)));
}

static void note_payload(void *place, const struct rx_packet *packet)
{
	*(const void **)place = packet->payload;
}

static void payload_within_a_process_is_lent_and_not_copied(NO_STATE)
{
	static uint8_t bytes[XROCE_MAX_MTU];
	struct tx_packet packet = { { ROCE_SEND_ONLY, .dest_qp = a->qpn },
				    &all->path,
				    &(struct iovec){ bytes, sizeof(bytes) },
				    1,
				    sizeof(bytes),
				    .lends_payload = true };
	const void *arrived = NULL;

	assert_int_equal(link_transmit(a->link, &packet), 0);
	assert_true(memory_link_has_own_packets(a->memory));
	link_receive(a->link, all->now, note_payload, &arrived);
	assert_ptr_equal(arrived, bytes);
	assert_false(memory_link_has_own_packets(a->memory));
}

/* The refusal comes after the ring has started over, and no flush follows it. */
static void packet_within_a_process_arrives_after_a_barrier_was_refused(NO_STATE)
{
	for (int i = 0; i < 2; i++)
		neighbour_send(a, a, XROCE_MAX_MTU);
	expect_all_to_arrive(a, a);
	a->directory->capturing = true;
	while (!neighbour_send(a, a, 8))
		;
	a->directory->capturing = false;
	assert_int_equal(neighbour_transmit(a, a, 8), EAGAIN);
	expect_all_to_arrive(a, a);
	assert_int_equal(neighbour_send(a, a, 8), 0);
	expect_all_to_arrive(a, a);
}

/* Sends a datagram from a to b, and returns its record, which b has yet to read. */
static struct record *send_record(void)
{
	struct ring_pair_memory *memory = a->ring_pairs[1];

	assert_int_equal(neighbour_send(a, b, 0), 0);
	a->sent[1]--;
	return (struct record *)(memory->bytes[0] + memory->ends[0].head % XROCE_RING_SIZE) - 1;
}

static void source_qp_of_another_process_is_refused(NO_STATE)
{
	neighbours_introduce(a, b);
	neighbours_introduce(c, b);
	send_record()->headers[sizeof(struct roce_bth) + 7] = c->qpn;
	send_record()->headers[sizeof(struct roce_bth) + 7] = b->qpn;
	neighbour_receive(b);
	assert_int_equal(b->counters.drop_forged_source, 2);
}

static void peer_cannot_name_an_address_in_the_reader(NO_STATE)
{
	neighbours_introduce(a, b);
	send_record()->kind = RECORD_LOAN;
	neighbour_receive(b);
	assert_int_equal(b->counters.drop_malformed, 1);
}

static void check_looped(void *neighbour, const struct rx_packet *packet)
{
	assert_true(packet->stamp.looped);
	neighbour_check(neighbour, packet);
}

static void addresses_must_be_the_devices_present_or_former_ones(NO_STATE)
{
	uint8_t *source = all->path.header + all->path.network_offset + 12;

	neighbours_introduce(a, b);
	for (int i = 0; i < 8; i += 4) {
		source[i] ^= 1;
		send_record();
		source[i] ^= 1;
	}
	neighbour_send(a, b, 0);
	expect_all_to_arrive(a, b);
	assert_int_equal(b->counters.drop_foreign_address, 2);

	all->device.former_gids[0] = all->device.gids[1];
	all->device.gids[1].type = XROCE_GID_UNUSED;
	link_configure(b->link, &all->device);
	neighbour_send(a, b, 0);
	assert_int_equal(link_receive(b->link, all->now, check_looped, b), 1);
	expect_all_to_arrive(a, b);

	all->device.former_gids[0].type = XROCE_GID_UNUSED;
	link_configure(b->link, &all->device);
	send_record();
	neighbour_receive(b);
	assert_int_equal(b->counters.drop_foreign_address, 3);
}

static bool scribbling;

static void *scribble(void *argument)
{
	struct ring_pair_memory *memory = argument;
	uint64_t random = 2;

	while (__atomic_load_n(&scribbling, __ATOMIC_RELAXED)) {
		volatile uint8_t *byte = &memory->bytes[0][seeded_below(&random, 8 << 10)];
		uint8_t old = *byte;

		*byte = seeded_next(&random);
		for (int i = 0; i < 20; i++)
			(void)*byte;
		*byte = old;
	}
	return NULL;
}

static void check_bounds(void *count, const struct rx_packet *packet)
{
	const uint8_t *ring = b->ring_pairs[0]->bytes[0];

	require(packet->length <= XROCE_MAX_MTU && packet->payload >= ring &&
		packet->payload + packet->length <= ring + XROCE_RING_SIZE);
	require(!(packet->flags & HAS_DETH) || packet->headers.source_qp == a->qpn);
	++*(int *)count;
}

static void another_thread_may_rewrite_the_ring_while_it_is_read(NO_STATE)
{
	pthread_t thread;
	int count = 0;

	neighbours_introduce(a, b);
	scribbling = true;
	assert_int_equal(pthread_create(&thread, NULL, scribble, a->ring_pairs[1]), 0);
	for (int i = 0; i < 100000; i++) {
		neighbour_send(a, b, i % 64);
		link_receive(b->link, all->now += MILLISECOND, check_bounds, &count);
	}
	__atomic_store_n(&scribbling, false, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	assert_true(count > 0);
}

#define story(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		story(order_holds_through_every_change_of_link),
		story(ring_waits_for_what_the_ordinary_link_still_carries),
		story(lost_wakeup_holds_the_ring_up_only_until_its_deadline),
		story(packet_that_leaves_the_ring_does_not_overtake_a_lost_wakeup),
		story(ended_peers_ring_is_read_first_and_its_pages_go),
		story(what_has_waited_arrives_in_the_order_of_its_sending),
		story(only_the_start_of_another_hosts_request_costs_a_look_at_every_ring),
		story(barrier_that_no_wakeup_will_name_is_given_up_though_others_come),
		story(many_lost_wakeups_cost_one_wait),
		story(only_a_reader_that_sleeps_gets_a_wakeup_and_only_one),
		story(reader_that_was_stopped_while_it_polled_gets_a_wakeup_with_the_probe),
		story(reader_that_keeps_up_needs_no_wakeup_after_a_pause),
		story(reader_that_was_stopped_after_reading_its_clock_waits_for_the_wakeup),
		story(full_ring_refuses_only_its_own_packets_and_not_for_long),
		story(writer_is_due_as_soon_as_there_is_room),
		story(light_traffic_stays_on_a_rings_first_pages),
		story(payload_within_a_process_is_lent_and_not_copied),
		story(packet_within_a_process_arrives_after_a_barrier_was_refused),
		story(source_qp_of_another_process_is_refused),
		story(peer_cannot_name_an_address_in_the_reader),
		story(addresses_must_be_the_devices_present_or_former_ones),
		story(another_thread_may_rewrite_the_ring_while_it_is_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
