/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/fault.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/report.h"
#include "cli/rule_syntax.h"
#include "cli/rules.h"
#include "protocol/network.h"

enum {
	VERB_LIST = XROCE_FAULT_ACTIONS,
	VERB_CLEAR
};

/* A private network has one list of rules, and --device is a part of a rule. */
static const struct device *device_with_rules(const struct arguments *arguments)
{
	return private_network.host ? devices_require(NULL)->devices
				    : device_require(arguments->options[FAULT_OPTION_DEVICE]);
}

static struct xroce_reply change_rules(const struct arguments *arguments,
				       struct xroce_request request)
{
	require_owner("Changing fault rules");
	return device_call(device_with_rules(arguments), request, NULL);
}

/* Whether the rule is for some of these devices, by name. Every rule is for no choice at all. */
static bool names_any(const struct xroce_fault_rule *rule, struct xroce_position_set chosen)
{
	return (!chosen.hosts || chosen.hosts & (rule->devices.hosts | rule->peers.hosts)) &&
	       (!chosen.rails || chosen.rails & rule->devices.rails);
}

/* Prints the rule with this id, or for 0 those that the options choose. */
static void show_rules(const struct arguments *arguments, uint32_t id)
{
	struct xroce_position_set chosen = rule_parse_devices(arguments);
	const struct device *device = device_with_rules(arguments);
	struct json_object *report = report_require(device), *shown = json_object_new_array();

	for_each_element(rule, member(report, "faults"))
		for (uint32_t i = 0; i < device->info.fault_count; i++)
			if (member_number(rule, "id") == device->info.faults[i].id &&
			    (id ? device->info.faults[i].id == id
				: names_any(&device->info.faults[i], chosen)))
				json_object_array_add(shown, json_object_get(rule));
	if (arguments->options[FAULT_OPTION_JSON])
		print_json(shown);
	else if (json_object_array_length(shown))
		rules_print(stdout, shown, "");
	else
		printf("%s has no %sfault rules.\n",
		       private_network.host ? "The network" : device->info.name,
		       device->info.fault_count ? "such " : "");
	json_object_put(shown);
	json_object_put(report);
}

static void clear_rules(const struct arguments *arguments)
{
	struct xroce_request request = { .op = XROCE_OP_CLEAR_FAULT };
	struct xroce_position_set chosen = rule_parse_devices(arguments);

	if (arguments->count > 1)
		request.fault_id = parse_number("clear", arguments->operands[1], 1, UINT32_MAX);
	if (request.fault_id || (!chosen.hosts && !chosen.rails)) {
		change_rules(arguments, request);
		return;
	}

	const struct device *device = device_with_rules(arguments);

	for (uint32_t i = 0; i < device->info.fault_count; i++) {
		request.fault_id = device->info.faults[i].id;
		if (names_any(&device->info.faults[i], chosen))
			device_call(device, request, NULL);
	}
}

static int fault(const struct arguments *arguments)
{
	static const char *const verbs[] = { "list", "clear" };
	unsigned int verb =
		rule_choose_action(arguments->operands[0] ?: "list", verbs, ARRAY_SIZE(verbs));

	if (verb < VERB_LIST) {
		struct xroce_request request = { .op = XROCE_OP_ADD_FAULT,
						 .fault = rule_parse(verb, arguments) };

		show_rules(arguments, change_rules(arguments, request).fault_id);
		return EXIT_SUCCESS;
	}
	for (int i = FAULT_OPTION_PEER; i < FAULT_OPTION_END; i++)
		if (arguments->options[i])
			usage_error("--%s is for a new rule, such as drop or delay.",
				    fault_options[i].name);
	if (verb == VERB_CLEAR)
		clear_rules(arguments);
	else if (arguments->count > 1)
		usage_error("list takes no argument. Options pick the device.");
	else
		show_rules(arguments, 0);
	return EXIT_SUCCESS;
}

const struct command fault_command = {
	.name = "fault",
	.operands = "ACTION | list | clear [RULE]",
	.summary = "break packets, links, devices and verbs, to test RDMA software",
	.details =
		"An ACTION adds a rule, for every process on the device and for its connection\n"
		"manager, or within `xroce run --private` for that network. Changing rules needs\n"
		"root, or a socket device's owner.\n\n"
		"Actions:\n"
		"  drop             discard the packet\n"
		"  corrupt          spoil its ICRC\n"
		"  duplicate        send or deliver it twice\n"
		"  reorder          hold it until the next packet has passed, or for 10 ms\n"
		"  cut              lose what crosses the cable, both ways\n"
		"  delay TIME       add this to each way, such as 1ms\n"
		"  rate RATE        limit each way to this, such as 100Mb/s\n"
		"  port-down        take the port down, until the rule ends\n"
		"  remove           remove the device, until the rule ends\n"
		"  gid-change       move GID 1's address to another index\n"
		"  qp-fatal         give the QPs that are in use a fatal error\n"
		"  cq-fatal         give their CQs one\n"
		"  fail CALL        make a verb or an rdma_ call fail, such as ibv_reg_mr\n"
		"  complete STATUS  make a work request fail, such as with RETRY_EXC_ERR\n"
		"  list             show the rules and their hit counts\n"
		"  clear            remove one rule, those of a --host, or all\n\n"
		"For example:\n"
		"  xroce fault drop --opcode send_last --direction tx --first 1\n"
		"  xroce fault cut --host 2 --peer 3\n"
		"  xroce fault port-down --skip 1000 --for 2s",
	.options = FAULT_OPTIONS,
	.max_operands = 2,
	.takes_units = true,
	.run = fault,
};
