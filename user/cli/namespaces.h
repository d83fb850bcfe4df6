/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The devices of other network namespaces. Only root can enter those. */
#pragma once

#include <json-c/json.h>

#include "base/util.h"

/* The cookie in a device's folder, or 0. */
unsigned long long namespace_of_place(const char *place);

/* False if no name or process leads there. */
bool namespace_enter(unsigned long long cookie);
/* What dead daemons left of a namespace that has gone. */
void namespace_remove_folder(unsigned long long cookie);

/* An array with a summary of each device that the caller can reach. */
struct json_object *namespaces_list_devices(void);
