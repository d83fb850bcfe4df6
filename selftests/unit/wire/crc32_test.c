/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "wire/crc32.h"

enum {
	LONGEST = 4200,
	UNTOUCHED = 0xa5
};

/* The definition, a bit at a time. */
static uint32_t add_byte(uint32_t crc, uint8_t byte)
{
	crc = ~crc ^ byte;
	for (int bit = 0; bit < 8; bit++)
		crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	return ~crc;
}

static void gives_the_standard_check_value(void **state)
{
	(void)state;
	assert_int_equal(crc32_add(0, "123456789", 9), 0xcbf43926);
}

static void every_length_and_alignment_sums_and_copies_right(void **state)
{
	static uint8_t source[LONGEST + 1], copy[LONGEST + 64];
	const uint32_t start = 0x12345678;
	const uint8_t *from = source + 1;
	uint32_t expected = start;

	(void)state;
	for (uint32_t i = 0; i < sizeof(source); i++)
		source[i] = i * 2654435761U >> 24;
	for (size_t size = 0; size < LONGEST; expected = add_byte(expected, from[size++])) {
		uint8_t *to = copy + size % 37;

		memset(copy, UNTOUCHED, sizeof(copy));
		assert_int_equal(crc32_add(start, from, size), expected);
		assert_int_equal(crc32_add_and_copy(start, to, from, size), expected);
		assert_memory_equal(to, from, size);
		assert_int_equal(to[size], UNTOUCHED);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gives_the_standard_check_value),
		cmocka_unit_test(every_length_and_alignment_sums_and_copies_right),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
