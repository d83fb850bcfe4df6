/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/json.h"

#include <stdio.h>

#include "cmdline/text.h"

struct json_object *member(struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

uint64_t member_number(struct json_object *object, const char *key)
{
	return json_object_get_uint64(member(object, key));
}

bool member_flag(struct json_object *object, const char *key)
{
	return json_object_get_boolean(member(object, key));
}

const char *member_text(struct json_object *object, const char *key)
{
	return printable(json_object_get_string(member(object, key)) ?: "");
}

const char *member_qpn(struct json_object *object, const char *key)
{
	return text_format("0x%06x", (uint32_t)member_number(object, key));
}

size_t member_length(struct json_object *object, const char *key)
{
	struct json_object *array = member(object, key);

	return array ? json_object_array_length(array) : 0;
}

void add_number(struct json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

void add_text(struct json_object *object, const char *key, const char *value)
{
	json_object_object_add(object, key, json_object_new_string(value));
}

void print_json(struct json_object *value)
{
	puts(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PRETTY |
							   JSON_C_TO_STRING_SPACED |
							   JSON_C_TO_STRING_NOSLASHESCAPE));
}
