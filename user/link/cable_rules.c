/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "link/cable_rules.h"

#include <string.h>

static const struct fault_end *end_at(const struct crossing *crossing, unsigned int side)
{
	return side == crossing->subject.direction ? &crossing->subject.own
						   : &crossing->subject.peer;
}

/*
 * Between one daemon's devices one end acts for both, so that a packet meets a rule once. That is
 * the sender, whom a full cable can hold back. But a delayed packet must outlast its sender, and
 * only each receiver knows where a multicast goes.
 */
static unsigned int sides_to_act_for(const struct fault_rules *rules,
				     const struct xroce_fault_rule *rule,
				     const struct crossing *crossing)
{
	bool at_receiver = rule->action == XROCE_FAULT_DELAY ||
			   (crossing->is_multicast && rules->network.hosts);
	unsigned int actor = at_receiver ? XROCE_FAULT_RX : XROCE_FAULT_TX;

	if (!crossing->stays_in_daemon)
		return crossing->subject.direction;
	return crossing->subject.direction == actor ? XROCE_FAULT_TX | XROCE_FAULT_RX : 0;
}

/* What a device sends to itself uses no cable, unless a rule names both ends or neither. */
static bool is_spared(const struct xroce_fault_rule *rule, const struct fault_subject *subject)
{
	return xroce_fault_is_on_cable(rule->action) &&
	       !rule->devices.hosts != !rule->peers.hosts &&
	       !memcmp(&subject->own.position, &subject->peer.position,
		       sizeof(subject->own.position));
}

static unsigned int sides_that_fit(const struct xroce_fault_rule *rule,
				   const struct crossing *crossing, unsigned int sides)
{
	if (!fault_fits_packet(rule, &crossing->subject) || is_spared(rule, &crossing->subject))
		return 0;
	for (unsigned int side = XROCE_FAULT_TX; side <= XROCE_FAULT_RX; side++)
		if (!fault_fits_ends(rule, end_at(crossing, side), end_at(crossing, 3 - side)))
			sides &= ~side;
	return sides & rule->directions;
}

static bool touches_dead_device(const struct xroce_fault_rule *rule,
				const struct crossing *crossing)
{
	const struct fault_subject *subject = &crossing->subject;

	return rule->phase == XROCE_FAULT_IN_FORCE && rule->action <= XROCE_FAULT_REMOVE &&
	       (xroce_position_set_has(&rule->devices, subject->own.position) ||
		(subject->peer.position.host &&
		 xroce_position_set_has(&rule->devices, subject->peer.position)));
}

/* The daemon takes a moment to see the count, and a short test must not be over by then. */
static bool awaits_failure(const struct fault_rules *rules, uint32_t index,
			   struct crossing *crossing)
{
	const struct xroce_fault_rule *rule = &rules->rules[index];

	if (rule->phase != XROCE_FAULT_WAITING || !rule->skip || !crossing->sides[index])
		return false;

	uint64_t n = fault_count_match(rule, rules->counts, crossing->subject.now);

	crossing->subject.matched |= !!n << index;
	crossing->ends_count |= n > rule->skip;
	return n > rule->skip;
}

/* NULL unless the rule limits the packet's rate at that side. */
static __u64 *busy_until(const struct fault_rules *rules, const struct crossing *crossing,
			 uint32_t index, unsigned int side)
{
	const struct xroce_fault_rule *rule = &rules->rules[index];
	unsigned int device =
		xroce_position_index(rules->network, end_at(crossing, side)->position);

	if (rule->action != XROCE_FAULT_RATE || !(crossing->subject.hit >> index & 1) ||
	    !(crossing->sides[index] & side))
		return NULL;
	return &rules->counts->busy_until[rule->slot][device][side - 1];
}

static uint64_t duration_at(const struct xroce_fault_rule *rate, const struct crossing *crossing)
{
	return SECOND * NBBY * crossing->frame_size / rate->amount;
}

void cable_rules_judge(const struct fault_rules *rules, struct crossing *crossing)
{
	uint64_t now = crossing->subject.now;

	for (uint32_t i = 0; i < rules->count && !crossing->is_lost; i++) {
		const struct xroce_fault_rule *rule = &rules->rules[i];

		crossing->sides[i] =
			sides_that_fit(rule, crossing, sides_to_act_for(rules, rule, crossing));
		if (xroce_fault_is_on_device(rule->action))
			crossing->is_lost = touches_dead_device(rule, crossing) ||
					    awaits_failure(rules, i, crossing);
		else if (xroce_fault_is_on_cable(rule->action) && crossing->sides[i] &&
			 fault_select(rules->rules, i, rules->counts, &crossing->subject))
			crossing->is_lost = rule->action == XROCE_FAULT_CUT;

		for (unsigned int side = XROCE_FAULT_TX; side <= XROCE_FAULT_RX; side++) {
			const __u64 *busy = busy_until(rules, crossing, i, side);

			if (!busy)
				continue;

			uint64_t until = __atomic_load_n(busy, __ATOMIC_RELAXED);

			crossing->backlog = MAX(crossing->backlog, MAX(until, now) - now);
			crossing->duration = MAX(crossing->duration, duration_at(rule, crossing));
		}
	}
}

static bool cuts_everything(const struct fault_rules *rules, const struct xroce_fault_rule *rule,
			    uint64_t now)
{
	const struct xroce_fault_count *count = &rules->counts->slots[rule->slot];

	return rule->action == XROCE_FAULT_CUT && !rule->every && !rule->probability &&
	       !rule->first && count->matched >= rule->skip &&
	       fault_is_in_its_time(rule, count, now);
}

bool cable_rules_sever(const struct fault_rules *rules, struct fault_subject subject)
{
	struct crossing crossing = { .subject = subject };

	for (uint32_t i = 0; i < rules->count; i++) {
		const struct xroce_fault_rule *rule = &rules->rules[i];

		if (touches_dead_device(rule, &crossing) ||
		    (cuts_everything(rules, rule, subject.now) &&
		     sides_that_fit(rule, &crossing, XROCE_FAULT_TX | XROCE_FAULT_RX)))
			return true;
	}
	return false;
}

/* Returns when the frame's last bit has passed. */
static uint64_t occupy(__u64 *busy, uint64_t now, uint64_t duration)
{
	__u64 seen = __atomic_load_n(busy, __ATOMIC_RELAXED);

	while (!__atomic_compare_exchange_n(busy, &seen, MAX(seen, now) + duration, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
	return MAX(seen, now) + duration;
}

static uint64_t draw_delay(const struct xroce_fault_rule *rule, struct xroce_fault_counts *counts)
{
	uint64_t hits = __atomic_load_n(&counts->slots[rule->slot].hits, __ATOMIC_RELAXED);
	unsigned __int128 spread =
		(unsigned __int128)2 * rule->jitter * fault_draw(~rule->seed, hits);

	return rule->amount - rule->jitter + (uint64_t)(spread >> 32);
}

uint64_t cable_rules_book(const struct fault_rules *rules, const struct crossing *crossing)
{
	uint64_t now = crossing->subject.now, sent_at = now, delay = 0;

	for (uint32_t i = 0; i < rules->count; i++) {
		const struct xroce_fault_rule *rule = &rules->rules[i];

		if (rule->action == XROCE_FAULT_DELAY && crossing->subject.hit >> i & 1)
			delay += draw_delay(rule, rules->counts);
		for (unsigned int side = XROCE_FAULT_TX; side <= XROCE_FAULT_RX; side++) {
			__u64 *busy = busy_until(rules, crossing, i, side);
			uint64_t end = busy ? occupy(busy, now, duration_at(rule, crossing)) : now;

			sent_at = MAX(sent_at, end);
		}
	}
	return sent_at + delay;
}
