/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/network.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/automatic.h"
#include "cli/device.h"
#include "cli/fault.h"
#include "cli/launch.h"
#include "cli/rule_syntax.h"
#include "cmdline/text.h"
#include "protocol/network.h"

#define BLANKS " \t\r"

static struct xroce_fault_rule rules[XROCE_MAX_FAULT_RULES];
static unsigned int rule_count;

static void add_rule(char *text)
{
	char **words = allocate((strlen(text) + 2) * sizeof(*words));
	struct arguments arguments;
	int count = 0;

	words[count++] = "fault";
	for (char *word = strtok(text, BLANKS); word; word = strtok(NULL, BLANKS))
		words[count++] = word;
	if (!command_parse(&fault_command, count, words, &arguments))
		exit(EXIT_SUCCESS);
	if (!arguments.count)
		usage_error("--fault needs an action, as in --fault 'delay 1ms'.");
	if (rule_count == ARRAY_SIZE(rules))
		usage_error("there can be at most %d fault rules.", XROCE_MAX_FAULT_RULES);

	struct xroce_fault_rule *rule = &rules[rule_count++];

	*rule = rule_parse(rule_choose_action(*arguments.operands, NULL, 0), &arguments);
	if ((rule->action == XROCE_FAULT_QP_FATAL || rule->action == XROCE_FAULT_CQ_FATAL) &&
	    !rule->after && !rule->skip)
		usage_error(
			"%s strikes once, and there is no QP at the start. Add --skip or --after.",
			fault_actions[rule->action].name);
	free(words);
}

void network_plan(const char *hosts, const char *devices, const char *texts)
{
	const struct command *own = command_current();

	private_network = (struct private_network){
		.size.hosts = hosts ? parse_number("--hosts", hosts, 1, XROCE_MAX_HOSTS) : 1,
		.size.rails = devices ? parse_number("--devices", devices, 1, XROCE_MAX_RAILS) : 1,
		.host = 1,
		.user = protocol_user(geteuid()),
	};
	arc4random_buf(&private_network.id, sizeof(private_network.id));
	network_hand_down();
	for (char *rest = texts ? trimmed(texts) : NULL; rest;) {
		char *text = trimmed(strsep(&rest, ";\n"));

		if (*text || !*trimmed(texts))
			add_rule(text);
	}
	command_resume(own);
}

void network_choose_host(const char *host)
{
	private_network.host = devices_choose_host(host);
	network_hand_down();
}

pid_t network_launch(void)
{
	pid_t daemon = launch_private_daemon();
	const struct device *device = devices_require(NULL)->devices;

	hand_down_pass(device);
	for (unsigned int i = 0; i < rule_count; i++)
		device_call(device,
			    (struct xroce_request){ .op = XROCE_OP_ADD_FAULT, .fault = rules[i] },
			    NULL);
	devices_forget();
	return daemon;
}
