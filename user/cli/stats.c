/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce stats: counters per device, process and QP, for people, scripts and Prometheus. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/report.h"
#include "cmdline/text.h"

enum {
	OPTION_ALL,
	OPTION_JSON,
	OPTION_PROMETHEUS,
	OPTION_HOST
};

/* With help, which is an object of texts by name, each line explains itself. */
static void print_counters(struct json_object *owner, int indent, bool all,
			   struct json_object *help)
{
	bool any = false;

	json_object_object_foreach(member(owner, "counters"), name, value) {
		if (!all && !json_object_get_uint64(value))
			continue;
		printf("%*s%-*s %14" PRIu64 "%s%s\n", indent, "", 34 - indent, name,
		       json_object_get_uint64(value), help ? "  " : "", member_text(help, name));
		any = true;
	}
	if (!any)
		printf("%*sEvery counter is 0.\n", indent, "");
}

static void print_device(struct json_object *report, bool all)
{
	puts(device_title(report));
	print_counters(report, 2, all, all ? member(report, "help") : NULL);
	for_each_element(process, member(report, "processes")) {
		for_each_element(qp, member(process, "qps")) {
			printf("\n  QP %s (%s) of %s (pid %s)\n", member_qpn(qp, "qpn"),
			       member_text(qp, "type"), member_text(process, "name"),
			       member_text(process, "pid"));
			print_counters(qp, 4, false, NULL);
		}
	}
}

static void print_label(const char *before, const char *label, struct json_object *object,
			const char *key)
{
	printf("%s%s=\"", before, label);
	for (const char *c = json_object_get_string(member(object, key)) ?: ""; *c; c++) {
		if (strchr("\\\"\n", *c))
			printf("\\%c", *c == '\n' ? 'n' : *c);
		else if ((unsigned char)*c < ' ' || *c == 0x7f)
			/* The format has no escape for these, and a terminal would obey them. */
			printf("\\\\x%02x", *c);
		else
			putchar(*c);
	}
	putchar('"');
}

/* Prints the family's header before its first sample. process and qp are NULL for a device. */
static void print_sample(const char *name, bool *announced, struct json_object *report,
			 struct json_object *process, struct json_object *qp)
{
	struct json_object *value = member(member(qp ?: report, "counters"), name);
	const char *scope = qp ? "qp_" : "";

	if (!value)
		return;
	if (!*announced)
		printf("# HELP xroce_%1$s%2$s_total %3$s\n# TYPE xroce_%1$s%2$s_total counter\n",
		       scope, name, member_text(member(report, "help"), name));
	*announced = true;
	printf("xroce_%s%s_total", scope, name);
	print_label("{", "device", report, "name");
	print_label(",", "interface", report, "interface");
	if (member(report, "host"))
		print_label(",", "host", report, "host");
	if (qp) {
		print_label(",", "pid", process, "pid");
		print_label(",", "process", process, "name");
		print_label(",", "qp", qp, "qpn");
	}
	printf("} %" PRIu64 "\n", json_object_get_uint64(value));
}

/* The format wants all samples of one name together. */
static void print_prometheus(struct json_object *reports)
{
	json_object_object_foreach(member(json_object_array_get_idx(reports, 0), "counters"), name,
				   value) {
		bool for_devices = false, for_qps = false;

		(void)value;
		for_each_element(report, reports)
			print_sample(name, &for_devices, report, NULL, NULL);
		for_each_element(report, reports)
			for_each_element(process, member(report, "processes"))
				for_each_element(qp, member(process, "qps"))
					print_sample(name, &for_qps, report, process, qp);
	}
}

static int stats(const struct arguments *arguments)
{
	if (arguments->options[OPTION_JSON] && arguments->options[OPTION_PROMETHEUS])
		usage_error("choose one of --json and --prometheus.");
	devices_choose_host(arguments->options[OPTION_HOST]);

	struct json_object *reports = reports_require(arguments->operands[0]);

	if (arguments->options[OPTION_PROMETHEUS]) {
		print_prometheus(reports);
	} else if (arguments->options[OPTION_JSON]) {
		for_each_element(report, reports)
			json_object_object_del(report, "help");
		print_json(reports);
	} else {
		for_each_element(report, reports) {
			fputs(report_index ? "\n" : "", stdout);
			print_device(report, arguments->options[OPTION_ALL]);
		}
	}
	json_object_put(reports);
	return EXIT_SUCCESS;
}

const struct command stats_command = {
	.name = "stats",
	.operands = "[DEVICE]",
	.summary = "show counters per device and QP",
	.details = "Shows the counters that are not 0: each device's since it came up, then each\n"
		   "QP's. You see the QPs of your own processes; root sees all.",
	.options = {
		[OPTION_ALL] = { "all", 'a', NULL, "show every device counter, and what it counts" },
		[OPTION_JSON] = { "json", 'j', NULL, "print an array of devices as JSON" },
		[OPTION_PROMETHEUS] = { "prometheus", 0, NULL, "print Prometheus's text format" },
		[OPTION_HOST] = HOST_OPTION,
	},
	.max_operands = 1,
	.run = stats,
};
