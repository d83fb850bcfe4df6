/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/intervals.h"

#include <stdlib.h>

#include "unit/support/unit.h"

enum {
	ITEMS = 300,
	SPACE = 2000
};

struct item {
	struct interval interval;
	bool present;
	unsigned int visits;
};

static void count_visit(struct interval *interval, void *context)
{
	(void)context;
	container_of(interval, struct item, interval)->visits++;
}

static void expect_overlaps_found(struct interval *root, struct item *items, uintptr_t start,
				  uintptr_t end)
{
	bool found = intervals_visit(root, start, end, count_visit, NULL), any = false;

	for (struct item *item = items; item < items + ITEMS; item++) {
		bool overlaps = item->present &&
				MAX(start, item->interval.start) < MIN(end, item->interval.end);

		assert_int_equal(item->visits, overlaps);
		item->visits = 0;
		any |= overlaps;
	}
	assert_int_equal(found, any);
	assert_int_equal(intervals_visit(root, start, end, NULL, NULL), any);
}

static void a_search_finds_what_a_scan_finds(NO_STATE)
{
	static struct item items[ITEMS];
	struct interval *root = NULL;
	unsigned int seed = 1;

	for (int step = 0; step < 10000; step++) {
		struct item *item = &items[rand_r(&seed) % ITEMS];
		uintptr_t start = rand_r(&seed) % SPACE;

		/* Also of one that is not there. */
		intervals_remove(&root, &item->interval);
		item->present = !item->present;
		item->interval.start = start;
		item->interval.end = start + 1 + rand_r(&seed) % (step % 100 ? 8 : SPACE);
		if (item->present)
			intervals_insert(&root, &item->interval);
		start = rand_r(&seed) % SPACE;
		expect_overlaps_found(root, items, start, start + rand_r(&seed) % 20);
	}
}

static size_t depth_of(const struct interval *node) /* NOLINT(misc-no-recursion) */
{
	size_t low = node ? depth_of(node->children[0]) + 1 : 0;
	size_t high = node ? depth_of(node->children[1]) + 1 : 0;

	return MAX(low, high);
}

static void ordered_and_equal_intervals_keep_the_tree_shallow(NO_STATE)
{
	static struct interval intervals[1 << 16];

	for (uintptr_t stride = 0; stride < 2; stride++) {
		struct interval *root = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(intervals); i++) {
			intervals[i] = (struct interval){ i * stride, .end = i * stride + 1 };
			intervals_insert(&root, &intervals[i]);
		}
		assert_in_range(depth_of(root), 16, 100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_search_finds_what_a_scan_finds),
		cmocka_unit_test(ordered_and_equal_intervals_keep_the_tree_shallow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
