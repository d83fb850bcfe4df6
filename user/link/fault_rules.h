/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Choosing the packets that fault rules act on. */
#pragma once

#include "base/util.h"
#include "xroce/fault.h"

enum {
	FAULT_NONE = -1
};

struct fault_rules {
	uint32_t count;
	struct xroce_fault_rule rules[XROCE_MAX_FAULT_RULES];
	struct xroce_fault_counts *counts;
	uint32_t last_picker; /* the rule's index, or count if none picked the last packet */
};

struct fault_subject {
	enum xroce_fault_direction direction;
	uint8_t opcode;
	uint32_t local_qp;
	uint32_t dest_qp;
	const uint8_t *payload; /* read only in packets for QP 1 */
	size_t length;
};

/* Counts the packet, and returns an enum xroce_fault_action or FAULT_NONE. */
int fault_pick(struct fault_rules *rules, const struct fault_subject *subject);
/* Undoes the counting of the last packet, which did not leave and will be offered again. */
void fault_take_back(const struct fault_rules *rules, const struct fault_subject *subject);
