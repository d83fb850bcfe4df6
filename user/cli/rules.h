/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Showing fault rules, in the words of the command that makes them. */
#pragma once

#include <json-c/json.h>
#include <stdio.h>

#include "xroce/device.h"

/* An array of the device's rules, each with its counts from the daemon's report. */
struct json_object *rules_to_json(const struct xroce_device_info *info, struct json_object *counts);
void rules_print(FILE *out, struct json_object *rules, const char *indent);
