/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/failures.h"

#include "link/fault_rules.h"
#include "verbs/events.h"

static bool is_target(const struct device *device, const struct xroce_fault_rule *rule,
		      const struct qp *qp)
{
	const uint8_t *dgid = qp->attr.ah_attr.grh.dgid.raw;
	struct fault_end own = { .position = device->info.position }, peer = { 0 };

	if (qp->type != IBV_QPT_UD)
		peer = (struct fault_end){ dgid, xroce_position_of(device->info.network, dgid) };
	return qp->state >= IBV_QPS_RTR && qp->state != IBV_QPS_ERR &&
	       (!rule->qpn || rule->qpn == qp_number(qp)) && fault_fits_ends(rule, &own, &peer);
}

static void fail_qp(struct qp *qp, const char *reason)
{
	qp_explain(qp, "%s", reason);
	events_qp(qp, IBV_EVENT_QP_FATAL);
	qp_enter_error(qp);
}

/* It takes every QP that uses it along (section 11.6.3.2). */
static void fail_cq(struct device *device, struct cq *cq)
{
	cq_fail(cq);
	list_for_each(struct shared_qp, shared, &inventory_of(device)->qps, link) {
		struct qp *qp = &shared->qp;

		if ((qp->send_cq == cq || qp->recv_cq == cq) && qp->state != IBV_QPS_RESET &&
		    qp->state != IBV_QPS_ERR)
			fail_qp(qp, "a fault rule gave its CQ a fatal error");
	}
}

static void strike(struct device *device, const struct xroce_fault_rule *rule)
{
	list_for_each(struct shared_qp, shared, &inventory_of(device)->qps, link) {
		struct qp *qp = &shared->qp;
		bool takes_cq = rule->action == XROCE_FAULT_CQ_FATAL;
		struct cq *cq = qp->send_cq ?: qp->recv_cq;

		if (!is_target(device, rule, qp) || (takes_cq && !cq) ||
		    !fault_count_hit(rule, device->first.session.fault_counts))
			continue;
		if (takes_cq)
			fail_cq(device, cq);
		else
			fail_qp(qp, "a fault rule gave it a fatal error");
	}
}

static bool had_begun(const struct xroce_device_info *info, uint32_t id)
{
	for (uint32_t i = 0; i < info->fault_count; i++)
		if (info->faults[i].id == id)
			return info->faults[i].phase != XROCE_FAULT_WAITING;
	return false;
}

/* An adapter's QPs and address handles go on using the index, whose entry is now empty. */
static void void_paths(struct device *device, uint32_t gid_index)
{
	list_for_each(struct shared_qp, shared, &inventory_of(device)->qps, link)
		if (shared->route.exists && shared->route.ends.sgid_index == gid_index)
			shared->qp.path.lost_its_gid = true;
	list_for_each(struct context, context, &inventory_of(device)->contexts, link) {
		list_for_each(struct object, object, &context->objects[OBJECT_AH], link) {
			struct verbs_ah *ah = container_of(object, struct verbs_ah, object);

			if (ah->route.ends.sgid_index == gid_index)
				ah->handle.path.lost_its_gid = true;
		}
	}
}

void failures_follow_device(struct device *device, const struct xroce_device_info *before)
{
	const struct xroce_device_info *info = &device->info;

	/* Linux tells of the entry that goes, besides the new table. */
	if (info->gid_moves != before->gid_moves) {
		void_paths(device, before->moved_gid ?: 1);
		events_device(device, IBV_EVENT_GID_CHANGE);
	}
	for (uint32_t i = 0; i < info->fault_count; i++) {
		const struct xroce_fault_rule *rule = &info->faults[i];

		if ((rule->action == XROCE_FAULT_QP_FATAL ||
		     rule->action == XROCE_FAULT_CQ_FATAL) &&
		    had_begun(info, rule->id) && !had_begun(before, rule->id))
			strike(device, rule);
	}
}
