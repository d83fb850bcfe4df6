/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/table.h"

#include "unit/support/unit.h"

enum {
	COUNT = 1 << 14
};

static struct table_entry entries[COUNT];

static void entries_are_found_across_growth_and_until_removed(NO_STATE)
{
	struct table table = { 0 };

	assert_null(table_find(&table, 0));
	for (uint32_t i = 0; i < COUNT; i++)
		assert_int_equal(table_insert(&table, &entries[i], i * 7919), 0);
	for (uint32_t i = 0; i < COUNT; i += 2)
		table_remove(&table, &entries[i]);

	for (uint32_t i = 0; i < COUNT; i++)
		assert_ptr_equal(table_find(&table, i * 7919), i % 2 ? &entries[i] : NULL);
	assert_int_equal(table.count, COUNT / 2);
	table_free(&table);
	assert_null(table_find(&table, 7919));
}

static void all_entries_with_one_key_follow_the_one_found(NO_STATE)
{
	struct table table = { 0 };
	int found = 0;

	for (uint32_t i = 0; i < 1000; i++)
		assert_int_equal(table_insert(&table, &entries[i], i % 100), 0);
	for (const struct table_entry *entry = table_find(&table, 42); entry; entry = entry->next)
		found += entry->key == 42;

	assert_int_equal(found, 10);
	table_free(&table);
}

static void regular_keys_make_no_long_chain(NO_STATE)
{
	for (int shift = 0; shift <= 18; shift++) {
		struct table table = { 0 };

		for (uint32_t i = 0; i < COUNT; i++)
			assert_int_equal(table_insert(&table, &entries[i], i << shift), 0);
		for (uint32_t i = 0, length = 0; i < table.bucket_count; i++, length = 0) {
			for (const struct table_entry *entry = table.buckets[i]; entry;
			     entry = entry->next)
				length++;
			assert_in_range(length, 0, 16);
		}
		table_free(&table);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_are_found_across_growth_and_until_removed),
		cmocka_unit_test(all_entries_with_one_key_follow_the_one_found),
		cmocka_unit_test(regular_keys_make_no_long_chain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
