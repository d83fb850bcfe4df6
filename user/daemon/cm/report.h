/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The connection manager's part of `xroce status` and `xroce stats`. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct cm_id_list;
struct json_object;

/* Calls add() for each of its counters. */
void cm_service_report(unsigned int index, struct json_object *report,
		       void (*add)(struct json_object *report, const char *name, const char *help,
				   uint64_t value));
/* A copy, to be freed, of the ids that the user may see: all, for root. NULL without memory. */
struct cm_id_list *cm_service_list_ids(unsigned int index, uid_t uid);
/* For any thread. NULL past the end. */
struct json_object *cm_id_list_describe(const struct cm_id_list *list, size_t index);
