/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/spelling.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

enum {
	LIMIT = 48,
	MOST_OPTIONS = 32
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

const char *nearest_name(const char *word, const char *const *names, unsigned int count)
{
	const char *nearest = "";
	int least = INT_MAX;

	for (unsigned int i = 0; i < count; i++) {
		int distance = edit_distance(word, names[i]);

		/* A word that was cut short is as near as one with a single slip. */
		if (!strncasecmp(word, names[i], strlen(word)))
			distance = MIN(distance, 1);
		if (distance < least) {
			least = distance;
			nearest = names[i];
		}
	}
	return nearest;
}

const char *nearest_option(const char *word, const struct option *options)
{
	const char *names[MOST_OPTIONS];
	char name[LIMIT + 1];
	unsigned int count = 0;

	for (; count < ARRAY_SIZE(names) && options[count].name; count++)
		names[count] = options[count].name;
	word += strspn(word, "-");
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	return nearest_name(name, names, count);
}
