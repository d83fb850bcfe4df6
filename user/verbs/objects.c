/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/objects.h"

static const struct {
	const char *name;
	uint32_t limit;
} kinds[OBJECT_KINDS] = {
	[OBJECT_QP] = { "QP", XROCE_MAX_QP },
	[OBJECT_MW] = { "memory window", XROCE_MAX_MW },
	[OBJECT_SRQ] = { "SRQ", XROCE_MAX_SRQ },
	[OBJECT_MR] = { "memory region", XROCE_MAX_MR },
	[OBJECT_AH] = { "address handle", XROCE_MAX_AH },
	[OBJECT_CQ] = { "CQ", XROCE_MAX_CQ },
	[OBJECT_DM] = { "device memory block", XROCE_MAX_PD },
	[OBJECT_XRCD] = { "XRC domain", XROCE_MAX_PD },
	[OBJECT_PD] = { "protection domain", XROCE_MAX_PD },
	[OBJECT_TD] = { "thread domain", XROCE_MAX_PD },
};

static uint32_t adapters_limit(enum object_kind kind)
{
	const uint32_t limits[OBJECT_KINDS] = { [OBJECT_QP] = adapter->max_qp,
						[OBJECT_CQ] = adapter->max_cq,
						[OBJECT_SRQ] = adapter->max_srq,
						[OBJECT_AH] = adapter->max_ah };

	return limits[kind] ?: kinds[kind].limit;
}

int object_add(struct ibv_context *ibv_context, struct object *object, enum object_kind kind,
	       void *ibv)
{
	struct context *context = context_of(ibv_context);
	struct device *device = context->device;
	uint32_t count = inventory_of(device)->object_counts[kind];

	if (count == kinds[kind].limit)
		return refuse(ENOMEM, "a process may have %u of the kind %s", count,
			      kinds[kind].name);
	if (count == adapters_limit(kind))
		return refuse_by(ADAPTER_LIMIT, ENOMEM, "%s allows at most %u of the kind %s",
				 adapter->title, count, kinds[kind].name);
	inventory_of(device)->object_counts[kind]++;
	*object = (struct object){ .ibv = ibv,
				   .kind = kind,
				   .handle = inventory_of(device)->next_handle++ };
	list_append(&context->objects[kind], &object->link);
	return 0;
}

int object_remove(struct ibv_context *context, struct object *object)
{
	if (object->users)
		return refuse(EBUSY, "the %s is still used by %u other object%s",
			      kinds[object->kind].name, object->users,
			      object->users > 1 ? "s" : "");
	inventory_of(context_of(context)->device)->object_counts[object->kind]--;
	list_remove(&object->link);
	return 0;
}
