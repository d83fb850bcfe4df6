/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "daemon/faults.h"

#include <errno.h>
#include <string.h>

#include "daemon/core/connection.h"
#include "daemon/device.h"
#include "daemon/state.h"
#include "daemon/store.h"
#include "xroce/roce.h"

struct fault_counts fault_counts;

int faults_start(void)
{
	fault_counts.shared =
		store_map(STORED_FAULT_COUNTS, "xroce-fault-counts", sizeof(*fault_counts.shared));
	fault_counts.fd = store_get(STORED_FAULT_COUNTS);
	return fault_counts.shared ? 0 : errno;
}

void faults_adopt(void)
{
	device.fault_count = saved->fault_count;
	memcpy(device.faults, saved->faults, sizeof(device.faults));
}

static void announce_rules(void)
{
	memcpy(saved->faults, device.faults, sizeof(saved->faults));
	saved->fault_count = device.fault_count;
	device_announce();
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

	if (rule->action > XROCE_FAULT_REORDER || !rule->directions ||
	    rule->directions & ~(XROCE_FAULT_TX | XROCE_FAULT_RX) || rule->qpn > ROCE_QPN_MASK)
		return refuse(reply, EINVAL, "the rule has no such action, direction or QP number");
	if (device.fault_count == XROCE_MAX_FAULT_RULES)
		return refuse(reply, ENOSPC, "a device has at most %d fault rules; clear one first",
			      XROCE_MAX_FAULT_RULES);

	/* In turn, since a client may count in a cleared rule's slot until it hears of that. */
	do
		slot = (slot + 1) % XROCE_MAX_FAULT_RULES;
	while (slot_is_taken(slot));
	memset(&fault_counts.shared->slots[slot], 0, sizeof(fault_counts.shared->slots[slot]));

	struct xroce_fault_rule *added = &device.faults[device.fault_count++];

	*added = *rule;
	added->slot = slot;
	added->id = reply->fault_id = ++saved->last_fault_id;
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
