/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/faults.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/core/connection.h"
#include "daemon/core/loop.h"
#include "daemon/core/refusal.h"
#include "daemon/device.h"
#include "daemon/served.h"
#include "daemon/state.h"
#include "daemon/store.h"
#include "link/cable_rules.h"
#include "xroce/roce.h"

struct fault_counts fault_counts;

static struct loop_source timer;

int faults_start(void)
{
	fault_counts.shared =
		store_map(STORED_FAULT_COUNTS, "xroce-fault-counts", sizeof(*fault_counts.shared));
	fault_counts.fd = store_get(STORED_FAULT_COUNTS);
	return fault_counts.shared ? 0 : errno;
}

static void announce_rules(void)
{
	memcpy(saved->faults, device.faults, sizeof(saved->faults));
	saved->fault_count = device.fault_count;
	device_announce();
}

/* When a rule on a device should next be looked at. Whoever ends a count says so. */
static uint64_t next_look(const struct xroce_fault_rule *rule)
{
	if (rule->phase == XROCE_FAULT_WAITING)
		return rule->skip ? NEVER : rule->starts_at;
	return rule->phase == XROCE_FAULT_IN_FORCE && rule->duration
		       ? rule->starts_at + rule->duration
		       : NEVER;
}

/* One step at most, so that clients hear of each. False if the phase stays. */
static bool advance(struct xroce_fault_rule *rule, uint64_t now)
{
	struct xroce_fault_count *count = &fault_counts.shared->slots[rule->slot];

	if (rule->phase != XROCE_FAULT_WAITING) {
		if (now < next_look(rule))
			return false;
		rule->phase = XROCE_FAULT_OVER;
		return true;
	}
	if (now < rule->starts_at ||
	    (rule->skip && __atomic_load_n(&count->matched, __ATOMIC_RELAXED) <= rule->skip))
		return false;
	rule->phase = XROCE_FAULT_IN_FORCE;
	rule->starts_at = now;
	/* Processes count the QPs and CQs that they strike. */
	for (unsigned int i = 0; i < served_count && rule->action < XROCE_FAULT_QP_FATAL; i++)
		count->hits += xroce_position_set_has(&rule->devices, served[i].position);
	return true;
}

static void review_later(struct loop_source *source);

static bool review(void)
{
	uint64_t now = clock_now(), next = NEVER;
	bool changed = false;

	for (uint32_t i = 0; i < device.fault_count; i++) {
		struct xroce_fault_rule *rule = &device.faults[i];

		if (!xroce_fault_is_on_device(rule->action))
			continue;
		changed |= advance(rule, now);
		next = MIN(next, next_look(rule));
	}
	loop_on_deadline(&timer, next, review_later);
	return changed;
}

static void review_later(__attribute__((unused)) struct loop_source *source)
{
	if (review())
		announce_rules();
}

void faults_adopt(void)
{
	device.fault_count = saved->fault_count;
	memcpy(device.faults, saved->faults, sizeof(device.faults));
	faults_review_soon(NULL);
}

void faults_review_soon(__attribute__((unused)) void *context)
{
	if (device.fault_count && !device.removed)
		loop_on_deadline(&timer, 0, review_later);
}

void faults_stop(void)
{
	loop_remove(&timer);
}

static bool is_sound(const struct xroce_fault_rule *rule)
{
	return rule->action < XROCE_FAULT_ACTIONS && rule->directions &&
	       !(rule->directions & ~(XROCE_FAULT_TX | XROCE_FAULT_RX)) &&
	       rule->qpn <= ROCE_QPN_MASK && rule->jitter <= rule->amount &&
	       rule->after <= XROCE_LONGEST_FAULT_TIME &&
	       rule->duration <= XROCE_LONGEST_FAULT_TIME &&
	       (rule->action != XROCE_FAULT_RATE || rule->amount);
}

static bool slot_is_taken(uint8_t slot)
{
	for (uint32_t i = 0; i < device.fault_count; i++)
		if (device.faults[i].slot == slot)
			return true;
	return false;
}

int fault_add(const struct xroce_fault_rule *rule, struct xroce_reply *reply)
{
	static uint8_t slot;

	if (!is_sound(rule))
		return refuse(reply, EINVAL,
			      "the rule has no such action, direction, QP number or amount");
	if (device.fault_count == XROCE_MAX_FAULT_RULES)
		return refuse(reply, ENOSPC, "there can be at most %d fault rules; clear one first",
			      XROCE_MAX_FAULT_RULES);

	/* In turn, since a client may count in a cleared rule's slot until it hears of that. */
	do
		slot = (slot + 1) % XROCE_MAX_FAULT_RULES;
	while (slot_is_taken(slot));
	memset(&fault_counts.shared->slots[slot], 0, sizeof(fault_counts.shared->slots[slot]));
	memset(fault_counts.shared->busy_until[slot], 0,
	       served_count * sizeof(**fault_counts.shared->busy_until));

	struct xroce_fault_rule *added = &device.faults[device.fault_count++];

	*added = *rule;
	added->slot = slot;
	added->id = reply->fault_id = ++saved->last_fault_id;
	added->phase = XROCE_FAULT_WAITING;
	added->starts_at = clock_now() + rule->after;
	review();
	announce_rules();
	return 0;
}

int fault_clear(__u32 id, struct xroce_reply *reply)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < device.fault_count; i++)
		if (id && device.faults[i].id != id)
			device.faults[kept++] = device.faults[i];
	if (id && kept == device.fault_count)
		return refuse(reply, ENOENT, "there is no rule %u; `xroce fault list` shows them",
			      id);
	memset(&device.faults[kept], 0, (device.fault_count - kept) * sizeof(*device.faults));
	device.fault_count = kept;
	announce_rules();
	return 0;
}

int fault_try_call(const struct xroce_device_info *info, uint32_t call)
{
	struct fault_subject subject = { XROCE_FAULT_TX, .now = clock_now() };

	return fault_pick_failure(info, fault_counts.shared, XROCE_FAULT_FAIL, call, &subject);
}

bool faults_sever(unsigned int one, unsigned int other, uint32_t qpn)
{
	struct fault_rules rules = { .counts = fault_counts.shared };
	struct fault_subject subject = { .opcode = ROCE_RC | ROCE_ACK,
					 .dest_qp = qpn,
					 .now = clock_now(),
					 .own = { served[one].gids[1].raw, served[one].position },
					 .peer = { served[other].gids[1].raw,
						   served[other].position } };

	fault_rules_configure(&rules, &device);
	for (subject.direction = XROCE_FAULT_TX; subject.direction <= XROCE_FAULT_RX;
	     subject.direction++)
		if (cable_rules_sever(&rules, subject))
			return true;
	return false;
}
