/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reading, building and printing JSON. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

/* A member that is missing reads as 0, "", false or an empty array. */
struct json_object *member(struct json_object *object, const char *key);
uint64_t member_number(struct json_object *object, const char *key);
bool member_flag(struct json_object *object, const char *key);
/* Made printable. */
const char *member_text(struct json_object *object, const char *key);
/* In hexadecimal, as tshark, perftest and the library's log give it. */
const char *member_qpn(struct json_object *object, const char *key);
size_t member_length(struct json_object *object, const char *key);

/* Declares item, for each element of an array that may be missing. */
#define for_each_element(item, array)                                                \
	for (struct json_object * item, *item##_array = (array); item##_array;       \
	     item##_array = NULL)                                                    \
		for (size_t item##_index = 0;                                        \
		     (item = json_object_array_get_idx(item##_array, item##_index)); \
		     item##_index++)

void add_number(struct json_object *object, const char *key, uint64_t value);
void add_text(struct json_object *object, const char *key, const char *value);
void print_json(struct json_object *value);
