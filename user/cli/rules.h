/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Fault rules as JSON and as text. */
#pragma once

#include <json-c/json.h>

#include "xroce/device.h"

#define PROBABILITY_ONE 4294967296.0

/* By enum xroce_fault_action, and by a rule's directions less one. */
extern const char *const action_names[4], *const direction_names[3];

/* The device's rules, each with its "matched" and "hits" from the daemon's list of counts. */
struct json_object *rules_to_json(const struct xroce_device_info *info, struct json_object *counts);
/* A table that gives each rule as the arguments of `xroce fault` that would add it. */
void rules_print(struct json_object *rules, const char *indent);
