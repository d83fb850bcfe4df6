/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/check/findings.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/check/suppressions.h"
#include "cli/json.h"
#include "cmdline/text.h"

enum {
	SHOWN_CALLERS = 3
};

enum kind {
	KIND_ERROR,
	KIND_NOTE,
	KIND_SUPPRESSED,
	KIND_COUNT
};

#define RULE_TITLE(identifier, name, title) title,

static const char *const titles[] = { XROCE_CHECK_RULES(RULE_TITLE) };
static unsigned int totals[KIND_COUNT], counts[RULE_COUNT][KIND_COUNT];
static struct json_object *findings;
static void *keys;

static const char *frame_text(struct json_object *frame)
{
	const char *function = member(frame, "function") ? member_text(frame, "function") : "??";

	if (member(frame, "file"))
		return text_format("%s (%s:%s)", function, basename(member_text(frame, "file")),
				   member_text(frame, "line"));
	return text_format("%s (%s+%s)", function, basename(member_text(frame, "object")),
			   member_text(frame, "address"));
}

/* A source line is one place, however often it is inlined and in however many programs. */
static const char *frame_key(struct json_object *frame)
{
	if (member(frame, "file"))
		return text_format("%s:%s", member_text(frame, "file"), member_text(frame, "line"));
	return text_format("%s+%s", member_text(frame, "object"), member_text(frame, "address"));
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(a, b);
}

static bool is_first_at_place(const struct finding *finding, enum kind kind)
{
	struct json_object *frames = stack_describe(finding->places, 1);
	const char *key = text_format("%d %d %d %s", finding->rule, finding->is_error, kind,
				      frame_key(json_object_array_get_idx(frames, 0)));

	json_object_put(frames);
	if (tfind(key, &keys, compare_keys))
		return false;
	tsearch(memcpy(allocate(strlen(key) + 1), key, strlen(key)), &keys, compare_keys);
	return true;
}

static struct json_object *describe(const struct finding *finding, enum kind kind)
{
	struct json_object *entry = json_object_new_object(), *process = json_object_new_object();
	struct json_object *places = json_object_new_array();

	add_text(entry, "rule", check_rule_names[finding->rule]);
	add_text(entry, "level", finding->is_error ? "error" : "note");
	json_object_object_add(entry, "suppressed",
			       json_object_new_boolean(kind == KIND_SUPPRESSED));
	add_text(entry, "title", titles[finding->rule]);
	add_text(entry, "text", valid_utf8(trimmed(finding->text)));
	add_text(process, "name", valid_utf8(finding->process.name));
	add_number(process, "pid", finding->process.pid);
	add_number(process, "host", finding->process.host);
	json_object_object_add(entry, "process", process);
	for (unsigned int i = 0; i < finding->place_count; i++) {
		struct json_object *place = json_object_new_object();

		add_text(place, "label", valid_utf8(finding->places[i].label));
		json_object_object_add(place, "frames",
				       stack_describe(&finding->places[i], SIZE_MAX));
		json_object_array_add(places, place);
	}
	json_object_object_add(entry, "places", places);
	return entry;
}

/* Its templates would crowd out the program's own callers. */
static bool is_in_cxx_library(struct json_object *frame)
{
	return strstr(member_text(frame, "file"), "/include/c++/");
}

static const char *places_text(struct json_object *entry)
{
	struct json_object *places = member(entry, "places"), *process = member(entry, "process");
	const char *text = "";
	size_t most = 1 + SHOWN_CALLERS;
	int width = strlen("called by");

	for_each_element(place, places)
		width = MAX(width, (int)strlen(member_text(place, "label")));
	for_each_element(place, places) {
		struct json_object *frames = member(place, "frames");

		for (size_t i = 0, shown = 0; shown < most && i < json_object_array_length(frames);
		     i++) {
			struct json_object *frame = json_object_array_get_idx(frames, i);

			if (i && is_in_cxx_library(frame))
				continue;
			text = text_format("%s    %-*s  %s\n", text, width,
					   shown++ ? "called by" : member_text(place, "label"),
					   frame_text(frame));
		}
		most = 1;
	}
	return text_format("%s    %-*s  %s (pid %s, host %s)\n", text, width, "process",
			   member_text(process, "name"), member_text(process, "pid"),
			   member_text(process, "host"));
}

/* In one write, since the programs share the stream. */
static void print(struct json_object *entry)
{
	const char *text = text_format("xroce: %s: %s [%s]\n", member_text(entry, "level"),
				       member_text(entry, "title"), member_text(entry, "rule"));

	for (char *rest = trimmed(json_object_get_string(member(entry, "text"))); rest && *rest;)
		text = text_format("%s  %s\n", text, printable(strsep(&rest, "\n")));
	fputs(text_format("%s%s", text, places_text(entry)), stderr);
}

static enum kind kind_of(const struct finding *finding)
{
	const struct place *first = finding->places;
	bool has_caller = first->stack && first->stack->frame_count;

	if (is_suppressed(finding->rule,
			  has_caller ? first->files + first->stack->frames->file : NULL))
		return KIND_SUPPRESSED;
	return finding->is_error ? KIND_ERROR : KIND_NOTE;
}

void findings_report(const struct finding *finding)
{
	enum kind kind = kind_of(finding);

	if (!is_first_at_place(finding, kind))
		return;

	struct json_object *entry = describe(finding, kind);

	totals[kind]++;
	counts[finding->rule][kind]++;
	findings = findings ?: json_object_new_array();
	json_object_array_add(findings, entry);
	if (kind != KIND_SUPPRESSED)
		print(entry);
}

bool findings_have_error(void)
{
	return totals[KIND_ERROR];
}

static const char *count_text(const unsigned int count[KIND_COUNT], bool with_zeroes)
{
	static const char *const words[] = { "error", "note", "suppressed" };
	const char *text = "";

	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (count[kind] || (with_zeroes && kind != KIND_SUPPRESSED))
			text = text_format("%s%s%u %s%s", text, *text ? ", " : "", count[kind],
					   words[kind],
					   count[kind] != 1 && kind != KIND_SUPPRESSED ? "s" : "");
	return text;
}

const char *findings_summary(void)
{
	const char *text = text_format("check found %s.", count_text(totals, true));

	for (enum check_rule rule = 0; rule < RULE_COUNT; rule++)
		if (*count_text(counts[rule], false))
			text = text_format("%s\n  %-22s%s", text, check_rule_names[rule],
					   count_text(counts[rule], false));
	return text;
}

void findings_add_to_json(struct json_object *report)
{
	add_number(report, "errors", totals[KIND_ERROR]);
	add_number(report, "notes", totals[KIND_NOTE]);
	add_number(report, "suppressed", totals[KIND_SUPPRESSED]);
	json_object_object_add(report, "findings",
			       json_object_get(findings) ?: json_object_new_array());
}
