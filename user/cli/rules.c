/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/rules.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/gid.h"
#include "cli/device.h"
#include "cli/failure_names.h"
#include "cli/json.h"
#include "cli/opcodes.h"
#include "cli/rule_syntax.h"
#include "cmdline/quantity.h"
#include "cmdline/text.h"
#include "protocol/network.h"

/* As in 1,3-5. */
static const char *describe_hosts(uint64_t hosts)
{
	const char *list = "";

	for (unsigned int first = 1, last; first <= XROCE_MAX_HOSTS; first = last + 1) {
		for (last = first; last < XROCE_MAX_HOSTS && (hosts >> (last - 1) & 3) == 3;)
			last++;
		if (hosts >> (first - 1) & 1)
			list = text_format(last > first ? "%s%s%u-%u" : "%s%s%u", list,
					   *list ? "," : "", first, last);
	}
	return list;
}

static void add_ends(struct json_object *entry, const struct xroce_fault_rule *rule)
{
	uint8_t gid[GID_SIZE];

	if (rule->devices.hosts)
		add_text(entry, "host", describe_hosts(rule->devices.hosts));
	if (rule->devices.rails)
		add_text(entry, "device",
			 text_format(NETWORK_DEVICE_FORMAT, __builtin_ctzll(rule->devices.rails)));
	memcpy(gid, rule->peer_gid, GID_SIZE);
	if (rule->peers.hosts && rule->peers.rails)
		network_gid(gid, (struct xroce_position){ 1 + __builtin_ctzll(rule->peers.hosts),
							  __builtin_ctzll(rule->peers.rails) });
	if (!gid_is_unspecified(gid))
		add_text(entry, "peer", gid_text(gid));
	else if (rule->peers.hosts)
		add_text(entry, "peer", describe_hosts(rule->peers.hosts));
}

static void add_amount(struct json_object *entry, const struct xroce_fault_rule *rule)
{
	if (rule->action == XROCE_FAULT_DELAY)
		add_text(entry, "operand", time_text(rule->amount));
	if (rule->action == XROCE_FAULT_RATE)
		add_text(entry, "operand", rate_text(rule->amount));
	if (rule->action == XROCE_FAULT_COMPLETE)
		add_text(entry, "operand", status_name(rule->amount));
	if (rule->action == XROCE_FAULT_FAIL) {
		add_text(entry, "operand", call_name(rule->call));
		add_text(entry, "errno", errno_name(rule->amount));
	}
	if (rule->jitter)
		add_text(entry, "jitter", time_text(rule->jitter));
}

static struct json_object *rule_to_json(const struct xroce_fault_rule *rule)
{
	struct json_object *entry = json_object_new_object();
	const char *opcodes = opcodes_describe(rule);

	add_number(entry, "id", rule->id);
	add_text(entry, "action", fault_actions[rule->action].name);
	add_amount(entry, rule);
	add_ends(entry, rule);
	if (rule->action <= XROCE_FAULT_REORDER ||
	    rule->directions != (XROCE_FAULT_TX | XROCE_FAULT_RX) ||
	    rule->action == XROCE_FAULT_COMPLETE)
		add_text(entry, "direction", direction_names[rule->directions - 1]);
	if (opcodes)
		add_text(entry, "opcode", opcodes);
	if (rule->qpn)
		add_number(entry, "qp", rule->qpn);
	if (rule->every)
		add_number(entry, "every", rule->every);
	if (rule->first)
		add_number(entry, "first", rule->first);
	if (rule->skip)
		add_number(entry, "skip", rule->skip);
	if (rule->after)
		add_text(entry, "after", time_text(rule->after));
	if (rule->duration)
		add_text(entry, "for", time_text(rule->duration));
	if (rule->probability) {
		double probability = rule->probability / PROBABILITY_ONE;

		json_object_object_add(
			entry, "probability",
			json_object_new_double_s(probability, text_format("%.4g", probability)));
	}
	if (rule->probability || rule->jitter)
		add_number(entry, "seed", rule->seed);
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

static const char *rule_text(struct json_object *rule)
{
	const char *text = member_text(rule, "action");

	if (member(rule, "operand"))
		text = text_format("%s %s", text, member_text(rule, "operand"));
	for (unsigned int i = 0; i < FAULT_OPTION_END; i++) {
		const char *option = fault_options[i].name;

		if (member(rule, option))
			text = text_format("%s --%s %s", text, option,
					   i == FAULT_OPTION_QP ? member_qpn(rule, option)
								: member_text(rule, option));
	}
	return text;
}

void rules_print(FILE *out, struct json_object *rules, const char *indent)
{
	fprintf(out, "%s%-5s %10s %10s  %s\n", indent, "RULE", "MATCHED", "HITS", "FAULT");
	for_each_element(rule, rules)
		fprintf(out, "%s%-5" PRIu64 " %10" PRIu64 " %10" PRIu64 "  %s\n", indent,
			member_number(rule, "id"), member_number(rule, "matched"),
			member_number(rule, "hits"), rule_text(rule));
}
