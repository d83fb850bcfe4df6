/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory link frees the pages of a ring that is idle, and of no other. */
#include <sys/mman.h>
#include <unistd.h>

#include "unit/support/neighbours.h"
#include "unit/support/unit.h"

enum {
	BURST = 100
};

static struct neighbours *all;
static struct neighbour *a, *b, *c;

static int set_up(NO_STATE)
{
	all = neighbours_open();
	a = &all->of[0], b = &all->of[1], c = &all->of[2];
	neighbours_introduce(a, b);
	neighbours_introduce(a, c);
	return 0;
}

static int tear_down(NO_STATE)
{
	neighbours_close(all);
	return 0;
}

static size_t resident_bytes(const struct neighbour *from, const struct neighbour *to)
{
	size_t page = getpagesize(), total = 0;
	unsigned char resident[XROCE_RING_SIZE / 4096];
	uint8_t *ring = from->ring_pairs[neighbour_index(to)]->bytes[ring_side(from, to)];

	/* Linux refuses this for memory that is not mapped. */
	if (!madvise(NULL, 1, MADV_REMOVE)) {
		print_message("MADV_REMOVE is ignored here, as under qemu-user\n");
		skip();
	}
	assert_int_equal(
		mincore((void *)roundup((uintptr_t)ring, page), XROCE_RING_SIZE - page, resident),
		0);
	for (size_t i = 0; i < XROCE_RING_SIZE / page - 1; i++)
		total += (resident[i] & 1) * page;
	return total;
}

static void send_burst(struct neighbour *from, struct neighbour *to)
{
	uint64_t before = from->counters.sent_by_memory;

	for (int i = 0; i < BURST; i++)
		assert_int_equal(neighbour_send(from, to, XROCE_MAX_MTU), 0);
	assert_int_equal(from->counters.sent_by_memory, before + BURST);
}

static void expect_all_to_arrive(struct neighbour *from, struct neighbour *to)
{
	neighbour_receive(to);
	assert_int_equal(to->received[neighbour_index(from)], from->sent[neighbour_index(to)]);
}

/* As its progress thread would, it runs only when its link asks. The others do not run. */
static void let_time_pass(struct neighbour *self, uint64_t time)
{
	uint64_t end = all->now + time;

	while (link_deadline(self->link) <= end) {
		all->now = MAX(all->now, link_deadline(self->link));
		link_flush(self->link, all->now);
	}
	all->now = end;
}

static void idle_rings_are_freed_and_serve_again(NO_STATE)
{
	for (int i = 0; i < 3; i++) {
		send_burst(a, b);
		send_burst(a, c);
		expect_all_to_arrive(a, b);
		expect_all_to_arrive(a, c);
		assert_in_range(resident_bytes(a, b), XROCE_RING_SIZE / 2, XROCE_RING_SIZE);
		let_time_pass(a, 2 * SECOND);
		assert_int_equal(resident_bytes(a, b) + resident_bytes(a, c), 0);
		assert_true(link_deadline(a->link) == NEVER);
	}
}

static void ring_of_a_stopped_reader_is_kept_until_it_has_been_read(NO_STATE)
{
	send_burst(a, b);
	let_time_pass(a, 60 * SECOND);
	expect_all_to_arrive(a, b);
	let_time_pass(a, SECOND);
	assert_int_equal(resident_bytes(a, b), 0);
}

static void freeing_a_ring_spares_the_one_that_comes_back(NO_STATE)
{
	neighbours_introduce(b, a);
	send_burst(b, a);
	let_time_pass(a, 2 * SECOND);
	assert_int_equal(resident_bytes(a, b), 0);
	expect_all_to_arrive(b, a);
}

static void ring_in_use_keeps_its_pages(NO_STATE)
{
	send_burst(a, b);
	for (int i = 0; i < 10; i++) {
		expect_all_to_arrive(a, b);
		let_time_pass(a, SECOND / 2);
		neighbour_send(a, b, 8);
	}
	assert_in_range(resident_bytes(a, b), XROCE_RING_SIZE / 2, XROCE_RING_SIZE);
	assert_int_equal(resident_bytes(a, c), 0);
}

#define story(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		story(idle_rings_are_freed_and_serve_again),
		story(ring_of_a_stopped_reader_is_kept_until_it_has_been_read),
		story(freeing_a_ring_spares_the_one_that_comes_back),
		story(ring_in_use_keeps_its_pages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
