/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Choosing what fault rules act on. */
#pragma once

#include "base/util.h"
#include "xroce/device.h"

enum {
	FAULT_NONE = -1
};

struct fault_rules {
	uint32_t count;
	struct xroce_fault_rule rules[XROCE_MAX_FAULT_RULES];
	struct xroce_fault_counts *counts;
	struct xroce_network network;
	/* Has the daemon look at the counts. It must not wait. */
	void (*tell_daemon)(void *context);
	void *context;
	struct xroce_position position; /* zero in the daemon, whose link serves all its devices */
};

/* A packet, or a work request as its first packet. */
struct fault_subject {
	enum xroce_fault_direction direction;
	uint8_t opcode;
	uint32_t local_qp;
	uint32_t dest_qp;
	const uint8_t *payload; /* read only in packets for QP 1 */
	size_t length;
	struct fault_end {
		const uint8_t *gid; /* NULL if it is not known */
		struct xroce_position position;
	} own, peer;
	uint64_t now;
	/* A bit for each rule that has counted it, by its index. */
	uint32_t matched, hit;
};

void fault_rules_configure(struct fault_rules *rules, const struct xroce_device_info *device);

/* These count nothing. The first is for --opcode and --qp, the second for --host and --peer. */
bool fault_fits_packet(const struct xroce_fault_rule *rule, const struct fault_subject *subject);
bool fault_fits_ends(const struct xroce_fault_rule *rule, const struct fault_end *own,
		     const struct fault_end *peer);

bool fault_is_in_its_time(const struct xroce_fault_rule *rule,
			  const struct xroce_fault_count *count, uint64_t now);

/* Counts a match, unless the rule's time has not come. Returns its number, or 0. */
uint64_t fault_count_match(const struct xroce_fault_rule *rule, struct xroce_fault_counts *counts,
			   uint64_t now);
/* False once the rule has had all its hits. */
bool fault_count_hit(const struct xroce_fault_rule *rule, struct xroce_fault_counts *counts);

/* Counts a match, and says whether the rule with this index picks it. */
bool fault_select(const struct xroce_fault_rule *rules, uint32_t index,
		  struct xroce_fault_counts *counts, struct fault_subject *subject);
/* Offers a packet to the rules on packets. Returns an enum xroce_fault_action or FAULT_NONE. */
int fault_pick(const struct fault_rules *rules, struct fault_subject *subject);
/* Undoes the counting of a packet that did not leave, and will be offered again. */
void fault_take_back(const struct fault_rules *rules, const struct fault_subject *subject);

/*
 * Offers a call or a work request to the device's rules with that action. Returns the errno value
 * or the status of the first that picks it, or 0.
 */
int fault_pick_failure(const struct xroce_device_info *device, struct xroce_fault_counts *counts,
		       enum xroce_fault_action action, uint16_t call,
		       struct fault_subject *subject);

/* The nth number of SplitMix64, so that a seed picks the same packets whoever handles them. */
uint32_t fault_draw(uint64_t seed, uint64_t n);
