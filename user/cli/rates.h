/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Rates and their recent history, from one report of a device after another. */
#pragma once

#include <json-c/json.h>

#include "base/list.h"
#include "base/table.h"

enum quantity {
	TX_BITS,
	RX_BITS,
	MESSAGES,
	RETRANSMISSIONS,
	DROPS,
	QUANTITY_COUNT
};

enum {
	HISTORY_LENGTH = 64
};

/* The device, a process or a QP. */
struct meter {
	struct table_entry entry;
	struct list node;
	uint64_t time; /* of the last report that had it */
	uint64_t totals[QUANTITY_COUNT];
	double rates[QUANTITY_COUNT]; /* per second */
	float history[RX_BITS + 1][HISTORY_LENGTH]; /* the newest first */
	uint64_t rtt_ns; /* of a process: its slowest QP's */
	const struct meter *process; /* a QP's; a process is its own */
	struct json_object *report; /* its part of the last one */
};

struct meters {
	struct meter device;
	struct table by_key;
	struct list all;
	/* Each process and then its QPs, the busiest first. */
	const struct meter **rows;
	size_t row_count;
};

void meters_init(struct meters *meters);
/* Takes the report, and keeps it until the next. */
void meters_update(struct meters *meters, struct json_object *report, uint64_t now);
