/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cli/rule_syntax.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/gid.h"
#include "cli/failure_names.h"
#include "cli/opcodes.h"
#include "cmdline/quantity.h"
#include "cmdline/text.h"
#include "protocol/network.h"
#include "wire/opcode.h"
#include "xroce/roce.h"

#define LONGEST_DELAY (60 * SECOND)
#define LOWEST_RATE UINT64_C(1000)
#define HIGHEST_RATE UINT64_C(1000000000000)

#define TAKES(option) (1U << FAULT_OPTION_##option)
#define FOR_ALL                                                                              \
	(TAKES(DEVICE) | TAKES(JSON) | TAKES(HOST) | TAKES(PEER) | TAKES(QP) | TAKES(SKIP) | \
	 TAKES(AFTER))
#define SELECTORS (TAKES(EVERY) | TAKES(FIRST) | TAKES(PROBABILITY) | TAKES(SEED) | TAKES(FOR))
#define FOR_COUNTING (FOR_ALL | TAKES(OPCODE) | TAKES(DIRECTION))
#define FOR_PACKETS (FOR_COUNTING | SELECTORS)

const struct command_option fault_options[] = FAULT_OPTIONS;

const struct fault_action fault_actions[] = {
	[XROCE_FAULT_DROP] = { "drop", NULL, FOR_PACKETS },
	[XROCE_FAULT_CORRUPT] = { "corrupt", NULL, FOR_PACKETS },
	[XROCE_FAULT_DUPLICATE] = { "duplicate", NULL, FOR_PACKETS },
	[XROCE_FAULT_REORDER] = { "reorder", NULL, FOR_PACKETS },
	[XROCE_FAULT_CUT] = { "cut", NULL, FOR_PACKETS },
	[XROCE_FAULT_DELAY] = { "delay", "a time, such as 1ms", FOR_PACKETS | TAKES(JITTER) },
	[XROCE_FAULT_RATE] = { "rate", "a rate, such as 100Mb/s", FOR_PACKETS },
	[XROCE_FAULT_PORT_DOWN] = { "port-down", NULL, FOR_COUNTING | TAKES(FOR) },
	[XROCE_FAULT_REMOVE] = { "remove", NULL, FOR_COUNTING | TAKES(FOR) },
	[XROCE_FAULT_GID_CHANGE] = { "gid-change", NULL, FOR_COUNTING | TAKES(FOR) },
	[XROCE_FAULT_QP_FATAL] = { "qp-fatal", NULL, FOR_COUNTING | TAKES(FIRST) },
	[XROCE_FAULT_CQ_FATAL] = { "cq-fatal", NULL, FOR_COUNTING | TAKES(FIRST) },
	[XROCE_FAULT_FAIL] = { "fail", "a call, such as ibv_reg_mr",
			       FOR_ALL | SELECTORS | TAKES(ERRNO) },
	[XROCE_FAULT_COMPLETE] = { "complete", "a status, such as RETRY_EXC_ERR", FOR_PACKETS },
};

const char *const direction_names[] = { "tx", "rx", "both" };

unsigned int rule_choose_action(const char *word, const char *const *further, unsigned int count)
{
	const char *names[XROCE_FAULT_ACTIONS + count];
	char *hyphenated = trimmed(word);

	for (unsigned int i = 0; i < ARRAY_SIZE(names); i++)
		names[i] = i < XROCE_FAULT_ACTIONS ? fault_actions[i].name
						   : further[i - XROCE_FAULT_ACTIONS];
	for (char *at = hyphenated; (at = strchr(at, '_'));)
		*at = '-';
	return choose("action", hyphenated, names, ARRAY_SIZE(names));
}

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

/* As in 1,3-5. */
static uint64_t parse_hosts(const char *what, const char *text)
{
	uint64_t hosts = 0;

	if (!private_network.host)
		usage_error("%s takes host numbers only within `xroce run --hosts N`.%s", what,
			    strcmp(what, "--peer") ? "" : " Give an address.");
	for (char *rest = text_format("%s", text); rest;) {
		char *last = strsep(&rest, ","), *first = strsep(&last, "-");
		uint64_t low = parse_number(what, first, 1, private_network.size.hosts);
		uint64_t high =
			last ? parse_number(what, last, low, private_network.size.hosts) : low;

		while (low <= high)
			hosts |= UINT64_C(1) << (low++ - 1);
	}
	return hosts;
}

struct xroce_position_set rule_parse_devices(const struct arguments *arguments)
{
	const char *host = arguments->options[FAULT_OPTION_HOST];
	const char *device = arguments->options[FAULT_OPTION_DEVICE], *names[XROCE_MAX_RAILS];
	struct xroce_position_set positions = { .hosts = host ? parse_hosts("--host", host) : 0 };

	for (unsigned int rail = 0; rail < private_network.size.rails; rail++)
		names[rail] = text_format(NETWORK_DEVICE_FORMAT, rail);
	if (device && private_network.host)
		positions.rails = 1U << choose("device", device, names, private_network.size.rails);
	return positions;
}

static void parse_peer(struct xroce_fault_rule *rule, const char *text)
{
	uint8_t gid[GID_SIZE];
	struct in_addr ipv4 = { 0 };

	if (*text && !text[strspn(text, "0123456789,- ")]) {
		rule->peers.hosts = parse_hosts("--peer", text);
		return;
	}
	if (inet_pton(AF_INET, text, &ipv4) == 1)
		gid_from_ipv4(gid, &ipv4);
	else if (inet_pton(AF_INET6, text, gid) != 1 || gid_is_unspecified(gid))
		usage_error("--peer takes an IPv4 or IPv6 address%s, not \"%s\".",
			    private_network.host ? " or hosts' numbers" : "", printable(text));

	struct xroce_position position = xroce_position_of(private_network.size, gid);

	if (!private_network.host || gid_is_multicast(gid))
		memcpy(rule->peer_gid, gid, GID_SIZE);
	else if (position.host && gid[GID_SIZE - 1] == position.host &&
		 gid[GID_SIZE - 2] == position.rail &&
		 (gid_is_link_local(gid) || ipv4.s_addr == network_address(position)))
		rule->peers = (struct xroce_position_set){ UINT64_C(1) << (position.host - 1),
							   1U << position.rail };
	else
		usage_error("no host of this network has the address %s.", printable(text));
}

static void parse_filters(struct xroce_fault_rule *rule, const struct arguments *arguments)
{
	const char *const *options = arguments->options;

	rule->devices = rule_parse_devices(arguments);
	opcodes_parse(rule, options[FAULT_OPTION_OPCODE]);
	if (options[FAULT_OPTION_PEER])
		parse_peer(rule, trimmed(options[FAULT_OPTION_PEER]));
	if (options[FAULT_OPTION_QP])
		rule->qpn = parse_number("--qp", options[FAULT_OPTION_QP], 1, ROCE_QPN_MASK);
	if (options[FAULT_OPTION_DIRECTION])
		rule->directions = 1 + choose("direction", options[FAULT_OPTION_DIRECTION],
					      direction_names, ARRAY_SIZE(direction_names));
}

static void parse_selectors(struct xroce_fault_rule *rule, const char *const *options)
{
	const char *seed = options[FAULT_OPTION_SEED];

	if (options[FAULT_OPTION_EVERY])
		rule->every = parse_number("--every", options[FAULT_OPTION_EVERY], 1, UINT32_MAX);
	if (options[FAULT_OPTION_FIRST])
		rule->first = parse_number("--first", options[FAULT_OPTION_FIRST], 1, UINT32_MAX);
	if (options[FAULT_OPTION_SKIP])
		rule->skip = parse_number("--skip", options[FAULT_OPTION_SKIP], 0, INT64_MAX);
	if (options[FAULT_OPTION_AFTER])
		rule->after = parse_time("--after", options[FAULT_OPTION_AFTER], 0,
					 XROCE_LONGEST_FAULT_TIME);
	if (options[FAULT_OPTION_FOR])
		rule->duration = parse_time("--for", options[FAULT_OPTION_FOR], MICROSECOND,
					    XROCE_LONGEST_FAULT_TIME);
	if (options[FAULT_OPTION_PROBABILITY])
		rule->probability = parse_probability(options[FAULT_OPTION_PROBABILITY]);
	else if (seed && !options[FAULT_OPTION_JITTER])
		usage_error("--seed has no effect without --probability or --jitter.");
	rule->seed = seed ? parse_number("--seed", seed, 0, UINT64_MAX) : arc4random();
}

static void parse_amount(struct xroce_fault_rule *rule, const char *operand,
			 const char *const *options)
{
	const char *jitter = options[FAULT_OPTION_JITTER];

	if (rule->action == XROCE_FAULT_DELAY) {
		rule->amount = parse_time("delay", operand, 0, LONGEST_DELAY);
		rule->jitter = jitter ? parse_time("--jitter", jitter, 0, rule->amount) : 0;
	} else if (rule->action == XROCE_FAULT_RATE) {
		rule->amount = parse_rate("rate", operand, LOWEST_RATE, HIGHEST_RATE);
	} else if (rule->action == XROCE_FAULT_FAIL) {
		rule->call = call_parse(operand);
		rule->amount = options[FAULT_OPTION_ERRNO]
				       ? errno_parse(options[FAULT_OPTION_ERRNO])
				       : ENOMEM;
	} else if (rule->action == XROCE_FAULT_COMPLETE) {
		rule->amount = status_parse(operand);
		rule->directions = XROCE_FAULT_TX;
	}
}

/* A device fails as a whole, so its filters pick only the packets that count towards that. */
static bool needs_skip(unsigned int action, unsigned int option)
{
	bool picks_qps = action >= XROCE_FAULT_QP_FATAL;

	return xroce_fault_is_on_device(action) &&
	       1U << option & (TAKES(OPCODE) | TAKES(DIRECTION) |
			       (picks_qps ? 0 : TAKES(PEER) | TAKES(QP)));
}

static void check_words(unsigned int action, const struct arguments *arguments)
{
	const struct fault_action *kind = &fault_actions[action];

	if (kind->operand && arguments->count < 2)
		usage_error("%s needs %s.", kind->name, kind->operand);
	if (!kind->operand && arguments->count > 1)
		usage_error("unexpected argument \"%s\". Options pick the packets and the device.",
			    printable(arguments->operands[1]));
	for (unsigned int i = 0; i < FAULT_OPTION_END; i++) {
		const char *name = fault_options[i].name;

		if (arguments->options[i] && !(kind->options >> i & 1))
			usage_error("%s takes no --%s.", kind->name, name);
	}
}

static bool takes_any_request(const struct xroce_fault_rule *rule)
{
	for (unsigned int opcode = 0; opcode < NBBY * sizeof(rule->opcodes); opcode++) {
		uint32_t flags = opcode_table[opcode].flags;
		bool is_receive = (opcode & ~ROCE_SERVICE_MASK) == ROCE_SEND_ONLY;

		if (isset(rule->opcodes, opcode) && !rule->cm_attribute &&
		    (rule->directions == XROCE_FAULT_RX
			     ? is_receive
			     : (flags & (STARTS_MESSAGE | IS_RESPONSE)) == STARTS_MESSAGE))
			return true;
	}
	return false;
}

/* One that could never match, or would do more than it seems to. */
static void check_sense(const struct xroce_fault_rule *rule, const char *const *options)
{
	for (unsigned int i = 0; i < FAULT_OPTION_END; i++)
		if (options[i] && needs_skip(rule->action, i) && !rule->skip)
			usage_error("with %s, --%s only picks the packets that --skip counts.",
				    fault_actions[rule->action].name, fault_options[i].name);
	if (rule->call && !call_has_peer(rule->call) && (options[FAULT_OPTION_PEER] || rule->qpn))
		usage_error("%s is about no QP and no peer.", call_name(rule->call));
	if (rule->action == XROCE_FAULT_COMPLETE && !takes_any_request(rule))
		usage_error("no work request begins with that opcode. Try send, write or read.");
}

struct xroce_fault_rule rule_parse(unsigned int action, const struct arguments *arguments)
{
	struct xroce_fault_rule rule = { .action = action,
					 .directions = XROCE_FAULT_TX | XROCE_FAULT_RX };

	check_words(action, arguments);
	parse_amount(&rule, arguments->operands[1], arguments->options);
	parse_filters(&rule, arguments);
	parse_selectors(&rule, arguments->options);
	check_sense(&rule, arguments->options);
	return rule;
}
