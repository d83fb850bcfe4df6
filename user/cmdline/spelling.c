/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cmdline/spelling.h"

#include <limits.h>
#include <string.h>

#include "cmdline/text.h"

enum {
	LIMIT = 48,
	LONG_WORD = 8,
	LINE_WIDTH = 72
};

/* Insertions, deletions, replacements and swaps of neighbours, over the start of each word. */
static int edit_distance(const char *a, const char *b)
{
	int cost[LIMIT + 1][LIMIT + 1] = { 0 };
	int rows = strnlen(a, LIMIT), columns = strnlen(b, LIMIT);

	for (int i = 0; i <= rows; i++) {
		for (int j = 0; j <= columns; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			int best = cost[i - 1][j - 1] + !!strncasecmp(&a[i - 1], &b[j - 1], 1);

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[rows][columns];
}

static const char *next_digits(const char *text)
{
	return text + strcspn(text, "0123456789");
}

/* eth1 is no slip for eth0, nor v2 for v1. */
static bool same_digits(const char *a, const char *b)
{
	for (a = next_digits(a), b = next_digits(b); *a && *a == *b;) {
		a = next_digits(a + 1);
		b = next_digits(b + 1);
	}
	return *a == *b;
}

/* Fingers seldom miss the first letter, and words that differ there differ: stop and top. */
static bool starts_alike(const char *word, const char *name)
{
	if (!strncasecmp(word, name, 1))
		return true;
	return *name && !strncasecmp(word, name + 1, 1) && !strncasecmp(word + 1, name, 1);
}

/* The less, the likelier. INT_MAX if word is another word altogether. */
static int remoteness(const char *word, const char *name)
{
	size_t length = strlen(word);

	if (!length || !starts_alike(word, name))
		return INT_MAX;
	if (!strncasecmp(word, name, length))
		return !!name[length];

	int distance = edit_distance(word, name);

	if (distance > (length < LONG_WORD ? 1 : 2) || !same_digits(word, name))
		return INT_MAX;
	/* "stauts" has all the letters of "status", and one more than "stats". */
	return 2 * distance + (length != strlen(name));
}

/* NULL unless one is near, and nearer than all others. */
static const char *nearest_name(const char *word, const char *const *names, unsigned int count)
{
	const char *nearest = NULL;
	int least = INT_MAX;

	/* Dashes would make all options start alike. */
	word += strspn(word, "-");
	for (unsigned int i = 0; i < count; i++) {
		int distance = remoteness(word, names[i] + strspn(names[i], "-"));

		if (distance <= least)
			nearest = distance < least ? names[i] : NULL;
		least = MIN(least, distance);
	}
	return nearest;
}

const char *did_you_mean(const char *word, const char *const *names, unsigned int count)
{
	const char *nearest = nearest_name(word, names, count);

	return nearest ? text_format(" Did you mean \"%s\"?", printable(nearest)) : "";
}

const char *list_choices(const char *const *names, unsigned int count)
{
	const char *list = count > 1 ? "The choices are" : "The only choice is";
	size_t column = strlen(list);

	for (unsigned int i = 0; i < count; i++) {
		const char *item =
			text_format("%s%c", printable(names[i]), i + 1 < count ? ',' : '.');
		bool fits = column + 1 + strlen(item) <= LINE_WIDTH;

		list = text_format("%s%c%s", list, fits ? ' ' : '\n', item);
		column = (fits ? column + 1 : 0) + strlen(item);
	}
	return list;
}
