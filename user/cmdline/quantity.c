/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cmdline/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmdline/command.h"
#include "cmdline/text.h"

#define DIGITS "0123456789."

struct unit {
	const char *names; /* the first is the usual one */
	uint64_t size;
};

struct quantity {
	const char *examples;
	/* 0 if it is none of its units. */
	uint64_t (*size_of)(const char *unit);
	const char *(*text)(uint64_t value);
};

/* Largest first. Both characters for "micro" are in use. */
static const struct unit times[] = {
	{ "h hr hour hours", 3600 * SECOND },
	{ "min mins minute minutes", 60 * SECOND },
	{ "s sec secs second seconds", SECOND },
	{ "ms msec msecs millisecond milliseconds", MILLISECOND },
	{ "us \u00b5s \u03bcs \u00b5sec \u03bcsec usec usecs microsecond microseconds",
	  MICROSECOND },
	{ "ns nsec nsecs nanosecond nanoseconds", 1 },
	{ 0 },
};

static const struct unit prefixes[] = {
	{ "G giga", 1000000000 }, { "M mega", 1000000 }, { "k kilo", 1000 }, { "", 1 },
	{ "Gi", 1 << 30 },	  { "Mi", 1 << 20 },	 { "Ki", 1 << 10 },  { 0 },
};

static bool is_among(const char *word, const char *names)
{
	for (char *rest = text_format("%s", names); rest;)
		if (!strcasecmp(word, strsep(&rest, " ")))
			return true;
	return false;
}

static uint64_t look_up(const struct unit *units, const char *word)
{
	while (units->names && !is_among(word, units->names))
		units++;
	return units->size;
}

static uint64_t size_of_time(const char *unit)
{
	return look_up(times, unit);
}

/* A lone letter's case tells bits from bytes, and so cannot in a word that is all capitals. */
static uint64_t bits_of(const char *word)
{
	if (is_among(word, "bit bits bit/s bits/s bitps bit/sec bits/sec"))
		return 1;
	if (is_among(word, "byte bytes byte/s bytes/s byte/sec bytes/sec"))
		return NBBY;
	if (!is_among(word, "b b/s bps b/sec"))
		return 0;
	if (*word == 'B' && !strpbrk(word, "s"))
		usage_error("\"%s\" could be bits or bytes. Write bit/s or byte/s.", word);
	return *word == 'B' ? NBBY : 1;
}

static uint64_t size_of_rate(const char *unit)
{
	int length = (int)strcspn(unit, "bB");

	return look_up(prefixes, text_format("%.*s", length, unit)) * bits_of(unit + length);
}

static const char *in_largest_unit(const struct unit *unit, uint64_t value, const char *suffix)
{
	while (value % unit->size || (!value && unit->size > SECOND))
		unit++;
	return text_format("%" PRIu64 "%.*s%s", value / unit->size, (int)strcspn(unit->names, " "),
			   unit->names, suffix);
}

const char *time_text(uint64_t time)
{
	return in_largest_unit(times, time, "");
}

const char *rate_text(uint64_t rate)
{
	return in_largest_unit(prefixes, rate, "bit/s");
}

static uint64_t parse(const struct quantity *kind, const char *what, const char *text, uint64_t min,
		      uint64_t max)
{
	const char *start = trimmed(text);
	char *end;
	double value = strtod(start, &end);
	const char *unit = trimmed(end);
	bool is_number = end != start && strchr(DIGITS, *start) && strncasecmp(start, "0x", 2) != 0;
	uint64_t size = is_number ? kind->size_of(unit) : 0;

	if (is_number && !*unit)
		usage_error("%s needs a unit after %s, as in %s.", what, start, kind->examples);
	if (!size)
		usage_error("%s takes a number and a unit, as in %s, not \"%s\".", what,
			    kind->examples, printable(text));
	value = value * (double)size + 0.5;
	if (value < (double)min || value > (double)max + 0.5)
		usage_error("%s takes from %s to %s, not \"%s\".", what, kind->text(min),
			    kind->text(max), printable(text));
	return (uint64_t)value;
}

uint64_t parse_time(const char *what, const char *text, uint64_t min, uint64_t max)
{
	static const struct quantity time = { "100us, 1ms or 0.5s", size_of_time, time_text };

	return parse(&time, what, text, min, max);
}

uint64_t parse_rate(const char *what, const char *text, uint64_t min, uint64_t max)
{
	static const struct quantity rate = { "100Mb/s or 1Gbit", size_of_rate, rate_text };

	return parse(&rate, what, text, min, max);
}

static bool ends_in_digit(const char *word)
{
	return *word && isdigit((unsigned char)word[strlen(word) - 1]);
}

int join_units(int count, char **words)
{
	int kept = 0;

	for (int i = 0; i < count; i++) {
		const char *word = trimmed(words[i]);

		if (kept && ends_in_digit(words[kept - 1]) &&
		    (size_of_time(word) || size_of_rate(word) || !strcmp(word, "%")))
			words[kept - 1] = text_format("%s %s", words[kept - 1], word);
		else
			words[kept++] = words[i];
	}
	words[kept] = NULL;
	return kept;
}
