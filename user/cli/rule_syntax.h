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

struct fault_action {
	const char *name;
	const char *operand; /* what it needs, or NULL */
	unsigned int options; /* a bit for each that it takes */
};

extern const struct fault_action fault_actions[XROCE_FAULT_ACTIONS];
/* By the rule's directions, less 1. */
extern const char *const direction_names[XROCE_FAULT_TX | XROCE_FAULT_RX];

/* One of the actions, or past them, one of the further words. */
unsigned int rule_choose_action(const char *word, const char *const *further, unsigned int count);
struct xroce_fault_rule rule_parse(unsigned int action, const struct arguments *arguments);
/* What --host and --device name, in a private network. */
struct xroce_spots rule_parse_devices(const struct arguments *arguments);
