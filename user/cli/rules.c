/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/rules.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/opcodes.h"
#include "cli/report.h"
#include "cmdline/text.h"

const char *const action_names[] = {
	[XROCE_FAULT_DROP] = "drop",
	[XROCE_FAULT_CORRUPT] = "corrupt",
	[XROCE_FAULT_DUPLICATE] = "duplicate",
	[XROCE_FAULT_REORDER] = "reorder",
};

const char *const direction_names[] = { "tx", "rx", "both" };

static struct json_object *rule_to_json(const struct xroce_fault_rule *rule)
{
	struct json_object *entry = json_object_new_object();
	const char *opcodes = opcodes_describe(rule);

	add_number(entry, "id", rule->id);
	add_text(entry, "action", action_names[rule->action]);
	add_text(entry, "direction", direction_names[rule->directions - 1]);
	if (opcodes)
		add_text(entry, "opcode", opcodes);
	if (rule->qpn)
		add_number(entry, "qp", rule->qpn);
	if (rule->every)
		add_number(entry, "every", rule->every);
	if (rule->first)
		add_number(entry, "first", rule->first);
	if (rule->probability) {
		double probability = rule->probability / PROBABILITY_ONE;

		json_object_object_add(
			entry, "probability",
			json_object_new_double_s(probability, text_format("%.4g", probability)));
		add_number(entry, "seed", rule->seed);
	}
	return entry;
}

struct json_object *rules_to_json(const struct xroce_device_info *info, struct json_object *counts)
{
	struct json_object *rules = json_object_new_array();

	for (unsigned int i = 0; i < info->fault_count; i++) {
		struct json_object *entry = rule_to_json(&info->faults[i]), *own = NULL;

		for_each_element(count, counts)
			if (member_number(count, "id") == info->faults[i].id)
				own = count;
		add_number(entry, "matched", member_number(own, "matched"));
		add_number(entry, "hits", member_number(own, "hits"));
		json_object_array_add(rules, entry);
	}
	return rules;
}

void rules_print(struct json_object *rules, const char *indent)
{
	static const char *const options[] = { "direction", "opcode",	   "qp",  "every",
					       "first",	    "probability", "seed" };

	printf("%s%-5s %10s %10s  %s\n", indent, "RULE", "MATCHED", "HITS", "FAULT");
	for_each_element(rule, rules) {
		printf("%s%-5" PRIu64 " %10" PRIu64 " %10" PRIu64 "  %s", indent,
		       member_number(rule, "id"), member_number(rule, "matched"),
		       member_number(rule, "hits"), member_text(rule, "action"));
		for (size_t i = 0; i < ARRAY_SIZE(options); i++)
			if (member(rule, options[i]))
				printf(" --%s %s", options[i],
				       strcmp(options[i], "qp") ? member_text(rule, options[i])
								: member_qpn(rule, "qp"));
		putchar('\n');
	}
}
