/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Filling memory before a round, and checking it after. */
#include <string.h>
#include <sys/param.h>

#include "bytecheck.h"

enum {
	CHUNK = 4096
};

/* Walks the bytes of an extent. */
struct cursor {
	const struct extent *extent;
	unsigned int piece;
	size_t within;
};

/* The finalizer of SplitMix64. */
uint64_t scramble(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

uint64_t pattern_word(const struct round *round, enum side side, size_t offset)
{
	return scramble(round->key + offset / 8 * 2 + side);
}

/* At most CHUNK bytes, valid until the next call. */
static const uint8_t *pattern(const struct round *round, enum side side, size_t offset,
			      size_t length)
{
	static __thread uint64_t words[CHUNK / 8 + 1];

	for (size_t i = 0; i * 8 < offset % 8 + length; i++)
		words[i] = pattern_word(round, side, offset + i * 8);
	return (uint8_t *)words + offset % 8;
}

static void write_pattern(struct endpoint *endpoint, const struct round *round, size_t offset,
			  size_t length)
{
	for (size_t end = offset + length; offset < end; offset += CHUNK) {
		size_t run = MIN(end - offset, CHUNK);

		memcpy(endpoint->arena + offset, pattern(round, endpoint->side, offset, run), run);
	}
}

void arena_fill(struct endpoint *endpoint, const struct round *round)
{
	size_t used = round->used[endpoint->side];

	write_pattern(endpoint, round, 0, used);
	if (endpoint->dm)
		done(ibv_memcpy_to_dm(endpoint->dm, 0, endpoint->arena, used));
}

void arena_invert(struct endpoint *endpoint, const struct extent *extent)
{
	for (unsigned int i = 0; i < extent->count; i++)
		for (size_t byte = 0; byte < extent->pieces[i].length; byte++)
			endpoint->arena[extent->pieces[i].offset + byte] ^= 0xff;
}

static size_t cursor_offset(const struct cursor *cursor)
{
	return cursor->extent->pieces[cursor->piece].offset + cursor->within;
}

static size_t cursor_run(const struct cursor *cursor)
{
	return cursor->extent->pieces[cursor->piece].length - cursor->within;
}

static void cursor_advance(struct cursor *cursor, size_t length)
{
	cursor->within += length;
	if (!cursor_run(cursor))
		*cursor = (struct cursor){ cursor->extent, cursor->piece + 1, 0 };
}

/* Returns length if there is none. */
static size_t first_difference(const uint8_t *found, const uint8_t *expected, size_t length)
{
	size_t i = 0;

	if (memcmp(found, expected, length) == 0)
		return length;
	while (found[i] == expected[i])
		i++;
	return i;
}

static void take_back_payload(struct endpoint *endpoint, const struct round *round,
			      const struct request *request)
{
	struct cursor to = { .extent = destination(request) };
	struct cursor from = { .extent = &request->origin };
	size_t run;

	for (size_t grh = endpoint->options->service == SERVICE_UD ? GRH_SIZE : 0; grh;
	     grh -= run) {
		run = MIN(grh, cursor_run(&to));
		write_pattern(endpoint, round, cursor_offset(&to), run);
		cursor_advance(&to, run);
	}
	for (size_t checked = 0; checked < request->size; checked += run) {
		const uint8_t *expected, *found = endpoint->arena + cursor_offset(&to);
		size_t wrong;

		run = MIN(MIN(request->size - checked, CHUNK),
			  MIN(cursor_run(&to), cursor_run(&from)));
		expected = pattern(round, request->origin.side, cursor_offset(&from), run);
		wrong = first_difference(found, expected, run);
		if (wrong < run)
			errx(1,
			     "request %td (opcode %d, flags %#x): byte %zu of %u is %#x, not %#x",
			     request - round->requests, request->opcode, request->flags,
			     checked + wrong, request->size, found[wrong], expected[wrong]);
		write_pattern(endpoint, round, cursor_offset(&to), run);
		cursor_advance(&to, run);
		cursor_advance(&from, run);
	}
}

static void take_back_word(struct endpoint *endpoint, const struct round *round, size_t offset,
			   uint64_t expected)
{
	uint64_t found;

	memcpy(&found, endpoint->arena + offset, sizeof(found));
	if (found != expected)
		errx(1, "the atomic word at offset %zu is %#lx, not %#lx", offset, found, expected);
	write_pattern(endpoint, round, offset, sizeof(found));
}

/* Checks and undoes each write that was due. What differs after that was written in error. */
void arena_check(struct endpoint *endpoint, const struct round *round)
{
	size_t used = round->used[endpoint->side];

	if (endpoint->dm)
		done(ibv_memcpy_from_dm(endpoint->arena, endpoint->dm, 0, used));
	if (endpoint->side == SERVER)
		take_back_word(endpoint, round, COUNTER_OFFSET, round->counter);
	for (unsigned int i = 0; i < round->count; i++) {
		const struct request *request = &round->requests[i];

		if (destination(request)->side != endpoint->side)
			continue;
		if (is_atomic(request->opcode))
			take_back_word(endpoint, round, request->local.pieces[0].offset,
				       request->fetched);
		else
			take_back_payload(endpoint, round, request);
	}
	for (size_t offset = 0; offset < used; offset += CHUNK) {
		size_t run = MIN(used - offset, CHUNK);
		size_t wrong = first_difference(endpoint->arena + offset,
						pattern(round, endpoint->side, offset, run), run);

		if (wrong < run)
			errx(1, "the byte at offset %zu, which no request names, has changed",
			     offset + wrong);
	}
}
