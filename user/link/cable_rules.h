/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the rules on cables and devices do to one packet: it is lost, or comes out at some time. */
#pragma once

#include "link/fault_rules.h"

struct crossing {
	struct fault_subject subject;
	uint32_t frame_size;
	bool stays_in_daemon; /* its other end is on a device with the same rules */
	bool is_multicast;

	/* What cable_rules_judge() adds. */
	bool is_lost;
	bool ends_count; /* a device's failure waited for it, and the daemon must be told */
	uint8_t sides[XROCE_MAX_FAULT_RULES]; /* by rule: it fits the sender (TX), the receiver (RX)
					       */
	uint64_t backlog,
		duration; /* how long it would wait for a rate rule's cable, and then take */
};

/* Counts the packet. The rules that delay it are left in subject.hit. */
void cable_rules_judge(const struct fault_rules *rules, struct crossing *crossing);
/* Whether every such packet between one daemon's devices is lost. It counts nothing. */
bool cable_rules_sever(const struct fault_rules *rules, struct fault_subject subject);
/* Takes up its share of each rate, and returns when it comes out. */
uint64_t cable_rules_book(const struct fault_rules *rules, const struct crossing *crossing);
