/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The device's state and counters as JSON. Names are escaped, but may not be valid UTF-8. */
#pragma once

#include "daemon/core/connection.h"

/*
 * Unless it is refused at once, done() later gets the reply to send, and the memfd if it is not an
 * error. A user other than root sees the details of their own processes only.
 */
int report_start(const struct peer *asker, struct xroce_reply *refusal,
		 void (*done)(void *context, struct xroce_reply *reply, const struct fd_list *fds),
		 void *context);

/* For a backend's part. */
struct json_object;

void put_number(struct json_object *object, const char *key, uint64_t value);
void put_text(struct json_object *object, const char *key, const char *text);
void put_flag(struct json_object *object, const char *key, bool flag);
void report_add_counter(struct json_object *report, const char *name, const char *help,
			uint64_t value);
