/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/fault_rules.h"

#include "base/bytes.h"
#include "base/gid.h"
#include "xroce/roce.h"

enum {
	MAD_ATTRIBUTE_OFFSET = 16
};

void fault_rules_configure(struct fault_rules *rules, const struct xroce_device_info *device)
{
	rules->count = device->fault_count;
	memcpy(rules->rules, device->faults, sizeof(rules->rules));
	rules->network = device->network;
	rules->position = device->position;
}

bool fault_fits_packet(const struct xroce_fault_rule *rule, const struct fault_subject *subject)
{
	if (!(rule->opcodes[subject->opcode / 8] >> subject->opcode % 8 & 1))
		return false;
	if (rule->qpn && rule->qpn != subject->local_qp && rule->qpn != subject->dest_qp)
		return false;
	return !rule->cm_attribute ||
	       (subject->dest_qp == ROCE_CM_QPN && subject->length >= MAD_ATTRIBUTE_OFFSET + 2 &&
		load_be16(subject->payload + MAD_ATTRIBUTE_OFFSET) == rule->cm_attribute);
}

bool fault_fits_ends(const struct xroce_fault_rule *rule, const struct fault_end *own,
		     const struct fault_end *peer)
{
	return xroce_position_set_has(&rule->devices, own->position) &&
	       xroce_position_set_has(&rule->peers, peer->position) &&
	       (gid_is_unspecified(rule->peer_gid) ||
		(peer->gid && !memcmp(rule->peer_gid, peer->gid, GID_SIZE)));
}

static bool matches(const struct xroce_fault_rule *rule, const struct fault_subject *subject)
{
	return rule->directions & subject->direction && fault_fits_packet(rule, subject) &&
	       fault_fits_ends(rule, &subject->own, &subject->peer);
}

uint32_t fault_draw(uint64_t seed, uint64_t n)
{
	uint64_t x = seed + n * 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return (x ^ x >> 31) >> 32;
}

bool fault_is_in_its_time(const struct xroce_fault_rule *rule,
			  const struct xroce_fault_count *count, uint64_t now)
{
	uint64_t began = rule->skip ? __atomic_load_n(&count->skipped_until, __ATOMIC_RELAXED)
				    : rule->starts_at;

	return now >= rule->starts_at &&
	       (!rule->duration || !began || now < began + rule->duration);
}

uint64_t fault_count_match(const struct xroce_fault_rule *rule, struct xroce_fault_counts *counts,
			   uint64_t now)
{
	struct xroce_fault_count *count = &counts->slots[rule->slot];

	if (!fault_is_in_its_time(rule, count, now))
		return 0;

	uint64_t n = __atomic_add_fetch(&count->matched, 1, __ATOMIC_RELAXED);

	if (rule->skip && n == rule->skip + 1)
		__atomic_store_n(&count->skipped_until, now, __ATOMIC_RELAXED);
	return n;
}

bool fault_count_hit(const struct xroce_fault_rule *rule, struct xroce_fault_counts *counts)
{
	__u64 *hits = &counts->slots[rule->slot].hits;
	__u64 seen = __atomic_load_n(hits, __ATOMIC_RELAXED);

	do {
		if (rule->first && seen >= rule->first)
			return false;
	} while (!__atomic_compare_exchange_n(hits, &seen, seen + 1, true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	return true;
}

bool fault_select(const struct xroce_fault_rule *rules, uint32_t index,
		  struct xroce_fault_counts *counts, struct fault_subject *subject)
{
	const struct xroce_fault_rule *rule = &rules[index];
	uint64_t n = fault_count_match(rule, counts, subject->now);

	subject->matched |= !!n << index;
	if (n <= rule->skip || (rule->every && (n - rule->skip) % rule->every) ||
	    (rule->probability && fault_draw(rule->seed, n) >= rule->probability) ||
	    !fault_count_hit(rule, counts))
		return false;
	subject->hit |= 1U << index;
	return true;
}

int fault_pick(const struct fault_rules *rules, struct fault_subject *subject)
{
	for (uint32_t i = 0; i < rules->count; i++) {
		const struct xroce_fault_rule *rule = &rules->rules[i];

		if (rule->action <= XROCE_FAULT_REORDER && matches(rule, subject) &&
		    fault_select(rules->rules, i, rules->counts, subject))
			return rule->action;
	}
	return FAULT_NONE;
}

void fault_take_back(const struct fault_rules *rules, const struct fault_subject *subject)
{
	for (uint32_t i = 0; i < rules->count; i++) {
		struct xroce_fault_count *count = &rules->counts->slots[rules->rules[i].slot];

		if (subject->matched >> i & 1)
			__atomic_sub_fetch(&count->matched, 1, __ATOMIC_RELAXED);
		if (subject->hit >> i & 1)
			__atomic_sub_fetch(&count->hits, 1, __ATOMIC_RELAXED);
	}
}

int fault_pick_failure(const struct xroce_device_info *device, struct xroce_fault_counts *counts,
		       enum xroce_fault_action action, uint16_t call, struct fault_subject *subject)
{
	subject->own.position = device->position;
	if (subject->peer.gid)
		subject->peer.position = xroce_position_of(device->network, subject->peer.gid);
	for (uint32_t i = 0; i < device->fault_count; i++) {
		const struct xroce_fault_rule *rule = &device->faults[i];

		if (rule->action == action && rule->call == call && matches(rule, subject) &&
		    fault_select(device->faults, i, counts, subject))
			return (int)rule->amount;
	}
	return 0;
}
