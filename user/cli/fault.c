/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* xroce fault: adds, lists and clears the rules that make a device misbehave. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/opcodes.h"
#include "cli/report.h"
#include "cli/rules.h"
#include "cmdline/text.h"
#include "xroce/roce.h"

enum {
	OPTION_DEVICE,
	OPTION_JSON,
	/* The rest describe a rule. */
	OPTION_OPCODE,
	OPTION_QP,
	OPTION_DIRECTION,
	OPTION_EVERY,
	OPTION_FIRST,
	OPTION_PROBABILITY,
	OPTION_SEED,
	OPTION_END
};

enum {
	VERB_LIST = ARRAY_SIZE(action_names),
	VERB_CLEAR,
	VERB_COUNT
};

static uint64_t parse_probability(const char *text)
{
	char *end;
	double value = strtod(text, &end);
	const char *unit = trimmed(end);

	if (!strcmp(unit, "%"))
		value /= 100;
	else if (*unit)
		value = 0;
	if (!(value > 0 && value <= 1))
		usage_error(
			"--probability takes a share above 0 and up to 1, such as 0.01 or 1%%,\n"
			"not \"%s\".",
			printable(text));
	return ceil(value * PROBABILITY_ONE);
}

static struct xroce_fault_rule parse_rule(unsigned int action, const char *const *options)
{
	struct xroce_fault_rule rule = { .action = action,
					 .directions = XROCE_FAULT_TX | XROCE_FAULT_RX };

	opcodes_parse(&rule, options[OPTION_OPCODE]);
	if (options[OPTION_QP])
		rule.qpn = parse_number("--qp", options[OPTION_QP], 1, ROCE_QPN_MASK);
	if (options[OPTION_DIRECTION])
		rule.directions = 1 + choose("direction", options[OPTION_DIRECTION],
					     direction_names, ARRAY_SIZE(direction_names));
	if (options[OPTION_EVERY])
		rule.every = parse_number("--every", options[OPTION_EVERY], 1, UINT32_MAX);
	if (options[OPTION_FIRST])
		rule.first = parse_number("--first", options[OPTION_FIRST], 1, UINT32_MAX);
	if (options[OPTION_PROBABILITY])
		rule.probability = parse_probability(options[OPTION_PROBABILITY]);
	else if (options[OPTION_SEED])
		usage_error("--seed has no effect without --probability.");
	rule.seed = options[OPTION_SEED]
			    ? parse_number("--seed", options[OPTION_SEED], 0, UINT64_MAX)
			    : arc4random();
	return rule;
}

static struct xroce_reply change_rules(const struct arguments *arguments,
				       struct xroce_request request)
{
	require_owner("Changing fault rules");
	return device_call(device_require(arguments->options[OPTION_DEVICE]), request, NULL);
}

/* Prints the rule with this id, or all of them for 0. */
static void show_rules(const struct arguments *arguments, uint32_t id)
{
	const struct device *device = device_require(arguments->options[OPTION_DEVICE]);
	struct json_object *report = report_require(device), *shown = json_object_new_array();

	for_each_element(rule, member(report, "faults"))
		if (!id || member_number(rule, "id") == id)
			json_object_array_add(shown, json_object_get(rule));
	if (arguments->options[OPTION_JSON])
		print_json(shown);
	else if (json_object_array_length(shown))
		rules_print(shown, "");
	else
		printf("%s has no fault rules.\n", device->info.name);
	json_object_put(shown);
	json_object_put(report);
}

static int fault(const struct arguments *arguments)
{
	const char *verbs[VERB_COUNT] = { [VERB_LIST] = "list", [VERB_CLEAR] = "clear" };
	const char *id = arguments->count > 1 ? arguments->operands[1] : NULL;
	struct xroce_request request = { .op = XROCE_OP_CLEAR_FAULT };

	memcpy(verbs, action_names, sizeof(action_names));
	unsigned int verb = choose("action", arguments->operands[0] ?: "list", verbs, VERB_COUNT);

	if (id && verb != VERB_CLEAR)
		usage_error("unexpected argument \"%s\". Options pick the packets and the device.",
			    printable(id));
	if (verb < VERB_LIST) {
		request.op = XROCE_OP_ADD_FAULT;
		request.fault = parse_rule(verb, arguments->options);
		show_rules(arguments, change_rules(arguments, request).fault_id);
		return EXIT_SUCCESS;
	}
	for (int i = OPTION_OPCODE; i < OPTION_END; i++)
		if (arguments->options[i])
			usage_error("--%s is for a new rule: drop, corrupt, duplicate or reorder.",
				    fault_command.options[i].name);
	if (verb == VERB_LIST) {
		show_rules(arguments, 0);
	} else {
		request.fault_id = id ? parse_number("clear", id, 1, UINT32_MAX) : 0;
		change_rules(arguments, request);
	}
	return EXIT_SUCCESS;
}

const struct command fault_command = {
	.name = "fault",
	.operands = "ACTION | list | clear [RULE]",
	.summary = "drop, corrupt, duplicate or reorder packets, to test RDMA software",
	.details = "An ACTION adds a rule, for every process on the device and for its connection\n"
		   "manager. Changing rules needs root, or a socket device's owner.\n\n"
		   "  drop        discard the packet\n"
		   "  corrupt     spoil its ICRC\n"
		   "  duplicate   send or deliver it twice\n"
		   "  reorder     hold it until the next packet has passed, or for 10 ms\n"
		   "  list        show the rules and their hit counts\n"
		   "  clear       remove one rule, or all\n\n"
		   "For example:\n"
		   "  sudo xroce fault drop --opcode send_last --direction tx --first 1\n"
		   "  sudo xroce fault reorder --probability 1% --seed 7",
	.options = {
		[OPTION_DEVICE] = { "device", 'd', "NAME", "a device or interface, if there are several" },
		[OPTION_JSON] = { "json", 'j', NULL, "print rules as JSON" },
		[OPTION_OPCODE] = { "opcode", 0, "NAME,...", "only these, such as ack, rc_write or cm_req" },
		[OPTION_QP] = { "qp", 0, "NUMBER", "only packets of this local QP, or to this QP" },
		[OPTION_DIRECTION] = { "direction", 0, "DIR", "tx, rx or both (the default)" },
		[OPTION_EVERY] = { "every", 0, "N", "act on every Nth packet that matches" },
		[OPTION_FIRST] = { "first", 0, "N", "act N times and no more" },
		[OPTION_PROBABILITY] = { "probability", 0, "P", "act on this share, such as 0.01 or 1%" },
		[OPTION_SEED] = { "seed", 0, "N", "repeat the choices of an earlier --probability" },
	},
	.max_operands = 2,
	.run = fault,
};
