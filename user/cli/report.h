/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device's state and counters, as the daemon reports them in JSON. */
#pragma once

#include <json-c/json.h>

#include "cli/device.h"

/* The caller puts it. Every string in it is valid UTF-8. NULL if the daemon has gone. */
struct json_object *report_fetch(const struct device *device);
/* These explain and exit instead. The second gives an array, for the devices that name picks. */
struct json_object *report_require(const struct device *device);
struct json_object *reports_require(const char *name);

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

/* As an address is written: an IPv4 GID has no ::ffff: in front. */
const char *gid_text(const uint8_t *gid);
const char *peer_address(struct json_object *qp);
const char *user_name(uid_t uid);
const char *device_title(struct json_object *report);
const char *device_headline(struct json_object *report);
