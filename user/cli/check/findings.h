/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The findings of a run. Each place is printed and kept once. */
#pragma once

#include <json-c/json.h>
#include <string.h>

#include "base/util.h"
#include "cli/check/stacks.h"
#include "xroce/check.h"

#define PROVISIONAL_TIME (XROCE_PROVISIONAL_MS * MILLISECOND)

struct process {
	uint32_t pid, host;
	char name[sizeof(((struct xroce_check_message *)0)->name)];
};

struct finding {
	enum check_rule rule;
	bool is_error;
	const char *text;
	struct process process;
	unsigned int place_count;
	struct place places[XROCE_MAX_PLACES];
};

static inline struct process process_of(const struct xroce_check_message *message)
{
	struct process process = { .pid = message->pid, .host = message->host };

	memcpy(process.name, message->name, sizeof(process.name));
	return process;
}

void findings_report(const struct finding *finding);

/* Suppressed ones do not count. */
bool findings_have_error(void);
/* A line with the totals, and one for each rule that had a finding. */
const char *findings_summary(void);
void findings_add_to_json(struct json_object *report);
