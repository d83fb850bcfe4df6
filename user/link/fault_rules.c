/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/fault_rules.h"

#include "base/bytes.h"
#include "xroce/roce.h"

enum {
	MAD_ATTRIBUTE_OFFSET = 16
};

static bool matches(const struct xroce_fault_rule *rule, const struct fault_subject *subject)
{
	if (!(rule->directions & subject->direction) ||
	    !(rule->opcodes[subject->opcode / 8] >> subject->opcode % 8 & 1))
		return false;
	if (rule->qpn && rule->qpn != subject->local_qp && rule->qpn != subject->dest_qp)
		return false;
	return !rule->cm_attribute ||
	       (subject->dest_qp == ROCE_CM_QPN && subject->length >= MAD_ATTRIBUTE_OFFSET + 2 &&
		load_be16(subject->payload + MAD_ATTRIBUTE_OFFSET) == rule->cm_attribute);
}

/* The nth number of SplitMix64, so that a seed picks the same packets whoever handles them. */
static uint32_t draw(uint64_t seed, uint64_t n)
{
	uint64_t x = seed + n * 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return (x ^ x >> 31) >> 32;
}

static bool take_hit(__u64 *hits, uint32_t most)
{
	__u64 seen = __atomic_load_n(hits, __ATOMIC_RELAXED);

	do {
		if (most && seen >= most)
			return false;
	} while (!__atomic_compare_exchange_n(hits, &seen, seen + 1, true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	return true;
}

int fault_pick(struct fault_rules *rules, const struct fault_subject *subject)
{
	for (uint32_t i = 0; i < rules->count; i++) {
		const struct xroce_fault_rule *rule = &rules->rules[i];

		if (!matches(rule, subject))
			continue;

		uint64_t n = __atomic_add_fetch(&rules->counts->slots[rule->slot].matched, 1,
						__ATOMIC_RELAXED);

		if ((rule->every && n % rule->every) ||
		    (rule->probability && draw(rule->seed, n) >= rule->probability))
			continue;
		if (take_hit(&rules->counts->slots[rule->slot].hits, rule->first)) {
			rules->last_picker = i;
			return rule->action;
		}
	}
	rules->last_picker = rules->count;
	return FAULT_NONE;
}

void fault_take_back(const struct fault_rules *rules, const struct fault_subject *subject)
{
	for (uint32_t i = 0; i < rules->count && i <= rules->last_picker; i++) {
		const struct xroce_fault_rule *rule = &rules->rules[i];

		if (matches(rule, subject))
			__atomic_sub_fetch(&rules->counts->slots[rule->slot].matched, 1,
					   __ATOMIC_RELAXED);
		if (i == rules->last_picker)
			__atomic_sub_fetch(&rules->counts->slots[rule->slot].hits, 1,
					   __ATOMIC_RELAXED);
	}
}
