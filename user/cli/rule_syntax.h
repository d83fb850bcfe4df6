/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From the words of `xroce fault` to a rule. What is wrong with them is a usage error. */
#pragma once

#include "cmdline/command.h"
#include "xroce/fault.h"

#define PROBABILITY_ONE 4294967296.0

enum fault_option {
	FAULT_OPTION_DEVICE,
	FAULT_OPTION_JSON,
	FAULT_OPTION_HOST,
	/* The rest are only for a new rule. */
	FAULT_OPTION_PEER,
	FAULT_OPTION_DIRECTION,
	FAULT_OPTION_OPCODE,
	FAULT_OPTION_QP,
	FAULT_OPTION_JITTER,
	FAULT_OPTION_ERRNO,
	FAULT_OPTION_EVERY,
	FAULT_OPTION_FIRST,
	FAULT_OPTION_SKIP,
	FAULT_OPTION_PROBABILITY,
	FAULT_OPTION_SEED,
	FAULT_OPTION_AFTER,
	FAULT_OPTION_FOR,
	FAULT_OPTION_END
};

/* A macro, since a command holds its options by value. */
#define FAULT_OPTIONS                                                                           \
	{                                                                                       \
		[FAULT_OPTION_DEVICE] = { "device", 'd', "NAME",                                \
					  "a device or interface, if there are several" },      \
		[FAULT_OPTION_JSON] = { "json", 'j', NULL, "print rules as JSON" },             \
		[FAULT_OPTION_HOST] = { "host", 0, "N,...",                                     \
					"only these hosts of a private network" },              \
		[FAULT_OPTION_PEER] = { "peer", 0, "ADDRESS|N,...",                             \
					"only towards this address, or these hosts" },          \
		[FAULT_OPTION_OPCODE] = { "opcode", 0, "NAME,...",                              \
					  "only these, such as ack, rc_write or cm_req" },      \
		[FAULT_OPTION_QP] = { "qp", 0, "NUMBER",                                        \
				      "only packets of this local QP, or to this QP" },         \
		[FAULT_OPTION_DIRECTION] = { "direction", 0, "DIR",                             \
					     "tx, rx or both (the default; tx for complete)" }, \
		[FAULT_OPTION_JITTER] = { "jitter", 0, "TIME",                                  \
					  "vary a delay by up to this, either way" },           \
		[FAULT_OPTION_ERRNO] = { "errno", 0, "NAME",                                    \
					 "what a call fails with (default ENOMEM)" },           \
		[FAULT_OPTION_EVERY] = { "every", 0, "N", "act on every Nth match" },           \
		[FAULT_OPTION_FIRST] = { "first", 0, "N", "act N times and no more" },          \
		[FAULT_OPTION_SKIP] = { "skip", 0, "N", "begin after N matches" },              \
		[FAULT_OPTION_PROBABILITY] = { "probability", 0, "P",                           \
					       "act on this share, such as 0.01 or 1%" },       \
		[FAULT_OPTION_SEED] = { "seed", 0, "N",                                         \
					"repeat the choices of an earlier --probability" },     \
		[FAULT_OPTION_AFTER] = { "after", 0, "TIME", "begin after this time" },         \
		[FAULT_OPTION_FOR] = { "for", 0, "TIME", "end this long after beginning" },     \
	}

struct fault_action {
	const char *name;
	const char *operand; /* what it needs, or NULL */
	unsigned int options; /* a bit for each that it takes */
};

extern const struct command_option fault_options[FAULT_OPTION_END];
extern const struct fault_action fault_actions[XROCE_FAULT_ACTIONS];
/* By the rule's directions, less 1. */
extern const char *const direction_names[XROCE_FAULT_TX | XROCE_FAULT_RX];

/* One of the actions, or past them, one of the further words. */
unsigned int rule_choose_action(const char *word, const char *const *further, unsigned int count);
struct xroce_fault_rule rule_parse(unsigned int action, const struct arguments *arguments);
/* What --host and --device name, in a private network. */
struct xroce_position_set rule_parse_devices(const struct arguments *arguments);
