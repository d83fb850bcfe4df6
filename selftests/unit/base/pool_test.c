/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include <sys/mman.h>
#include <unistd.h>

#include "base/pool.h"
#include "unit/support/unit.h"

enum {
	ITEMS = 3000
};

static void every_reserved_item_can_be_taken_and_none_overlaps(NO_STATE)
{
	static size_t *items[ITEMS];
	struct pool pool = { .item_size = 3 * sizeof(size_t) };

	assert_null(pool_take(&pool));
	for (size_t i = 0; i < ITEMS; i++) {
		assert_int_equal(pool_reserve(&pool, MIN(2 * i + 1, ITEMS)), 0);
		items[i] = pool_take(&pool);
		items[i][0] = items[i][2] = i;
	}
	for (size_t i = 0; i < ITEMS; i++)
		assert_true(items[i][0] == i && items[i][2] == i);
	pool_free(&pool);
}

static void item_that_was_given_back_last_is_taken_first(NO_STATE)
{
	struct pool pool = { .item_size = 64 };

	assert_int_equal(pool_reserve(&pool, 2), 0);

	void *first = pool_take(&pool), *second = pool_take(&pool);

	assert_null(pool_take(&pool));
	pool_give(&pool, second);
	pool_give(&pool, first);
	assert_ptr_equal(pool_take(&pool), first);
	assert_ptr_equal(pool_take(&pool), second);
	pool_free(&pool);
}

static void unused_items_take_no_memory(NO_STATE)
{
	static unsigned char resident[ITEMS];
	struct pool pool = { .item_size = getpagesize() };

	assert_int_equal(pool_reserve(&pool, ITEMS), 0);

	uintptr_t second_page = roundup((uintptr_t)pool_take(&pool), pool.item_size);

	assert_int_equal(mincore((void *)second_page, ITEMS * pool.item_size, resident), 0);
	for (size_t i = 0; i < ITEMS; i++)
		assert_false(resident[i] & 1);
	pool_free(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_reserved_item_can_be_taken_and_none_overlaps),
		cmocka_unit_test(item_that_was_given_back_last_is_taken_first),
		cmocka_unit_test(unused_items_take_no_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
