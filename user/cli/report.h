/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device's state and counters, as the daemon reports them in JSON. */
#pragma once

#include "cli/device.h"
#include "cli/json.h"

/* The caller puts it. Every string in it is valid UTF-8. NULL if the daemon has gone. */
struct json_object *report_fetch(const struct device *device);
/* These explain and exit instead. The second gives an array, for the devices that name picks. */
struct json_object *report_require(const struct device *device);
struct json_object *reports_require(const char *name);

const char *peer_address(struct json_object *qp);
const char *user_name(uid_t uid);
const char *device_title(struct json_object *report);
const char *device_headline(struct json_object *report);
