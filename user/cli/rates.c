/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/rates.h"

#include <stdlib.h>
#include <string.h>

#include "cli/json.h"
#include "cmdline/text.h"

/* Sets a process's key apart from a QP's, which is its number. */
#define PROCESS_KEY 0x80000000U

void meters_init(struct meters *meters)
{
	memset(meters, 0, sizeof(*meters));
	list_init(&meters->all);
}

static uint64_t count_drops(struct json_object *counters)
{
	uint64_t drops = member_number(counters, "out_of_buffer");

	json_object_object_foreach(counters, name, value)
		if (strstr(name, "drop_"))
			drops += json_object_get_uint64(value);
	return drops;
}

static void measure(struct meter *meter, struct json_object *report, uint64_t now)
{
	struct json_object *counters = member(report, "counters");
	const uint64_t totals[QUANTITY_COUNT] = {
		[TX_BITS] = 8 * member_number(counters, "sent_bytes"),
		[RX_BITS] = 8 * member_number(counters, "rcvd_bytes"),
		[MESSAGES] =
			member_number(counters, "sent_msgs") + member_number(counters, "rcvd_msgs"),
		[RETRANSMISSIONS] = member_number(counters, "retransmitted_pkts"),
		[DROPS] = counters ? count_drops(counters) : 0,
	};

	for (int i = 0; i < QUANTITY_COUNT; i++) {
		/* A QP that is reset may start again from 0. */
		double growth = totals[i] - MIN(totals[i], meter->totals[i]);

		meter->rates[i] = meter->time ? growth * SECOND / (now - meter->time) : 0;
		meter->totals[i] = totals[i];
	}
	for (int i = TX_BITS; i <= RX_BITS; i++) {
		memmove(meter->history[i] + 1, meter->history[i],
			sizeof(meter->history[i]) - sizeof(float));
		meter->history[i][0] = meter->rates[i];
	}
	meter->rtt_ns = member_number(report, "rtt_ns");
	meter->report = report;
	meter->time = now;
}

static struct meter *meter_for(struct meters *meters, uint32_t key, uint64_t now)
{
	struct table_entry *entry;

	/* Processes of another PID namespace all have the same number. */
	for (; (entry = table_find(&meters->by_key, key)); key++)
		if (container_of(entry, struct meter, entry)->time != now)
			return container_of(entry, struct meter, entry);

	struct meter *meter = calloc(1, sizeof(*meter));

	if (!meter || table_insert(&meters->by_key, &meter->entry, key))
		die("out of memory");
	/* It is new since the last report, and so is all that it has counted. */
	meter->time = meters->device.time;
	list_append(&meters->all, &meter->node);
	return meter;
}

static int compare_load(const struct meter *a, const struct meter *b)
{
	double ahead =
		a->rates[TX_BITS] + a->rates[RX_BITS] - b->rates[TX_BITS] - b->rates[RX_BITS];

	if (ahead)
		return ahead > 0 ? -1 : 1;
	return (a->entry.key > b->entry.key) - (a->entry.key < b->entry.key);
}

static int compare_rows(const void *first, const void *second)
{
	const struct meter *a = *(struct meter *const *)first, *b = *(struct meter *const *)second;

	if (a->process != b->process)
		return compare_load(a->process, b->process);
	if (a == a->process || b == b->process)
		return (b == b->process) - (a == a->process);
	return compare_load(a, b);
}

static void arrange_rows(struct meters *meters, uint64_t now)
{
	meters->rows = reallocarray(meters->rows, meters->by_key.count + 1, sizeof(*meters->rows));
	if (!meters->rows)
		die("out of memory");
	meters->row_count = 0;
	list_for_each(struct meter, meter, &meters->all, node) {
		if (meter->time == now) {
			meters->rows[meters->row_count++] = meter;
			continue;
		}
		table_remove(&meters->by_key, &meter->entry);
		list_remove(&meter->node);
		free(meter);
	}
	qsort(meters->rows, meters->row_count, sizeof(*meters->rows), compare_rows);
}

void meters_update(struct meters *meters, struct json_object *report, uint64_t now)
{
	for_each_element(process, member(report, "processes")) {
		struct meter *owner =
			meter_for(meters, PROCESS_KEY | member_number(process, "pid"), now);

		measure(owner, process, now);
		owner->process = owner;
		for_each_element(qp, member(process, "qps")) {
			struct meter *meter = meter_for(meters, member_number(qp, "qpn"), now);

			measure(meter, qp, now);
			meter->process = owner;
			owner->rtt_ns = MAX(owner->rtt_ns, meter->rtt_ns);
		}
	}
	arrange_rows(meters, now);
	json_object_put(meters->device.report);
	measure(&meters->device, report, now);
}
