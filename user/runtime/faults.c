/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/faults.h"

#include "link/fault_rules.h"
#include "runtime/log.h"
#include "runtime/observer.h"
#include "transport/qp.h"

static bool had_rules_on_calls;

static bool has_rule(const struct xroce_device_info *info, enum xroce_fault_action action)
{
	for (uint32_t i = 0; i < info->fault_count; i++)
		if (info->faults[i].action == action &&
		    xroce_position_set_has(&info->faults[i].devices, info->position))
			return true;
	return false;
}

bool faults_fail_calls(const struct xroce_device_info *info)
{
	return has_rule(info, XROCE_FAULT_FAIL);
}

bool faults_have_failed_calls(void)
{
	return __atomic_load_n(&had_rules_on_calls, __ATOMIC_RELAXED);
}

static enum ibv_wc_status pick_status(struct qp *qp, uint8_t opcode, const struct path *path)
{
	struct lane_session *lane_session = lane_session_of(lane_of_engine(qp->engine));
	uint8_t gids[2][GID_SIZE];
	struct fault_subject subject = { path ? XROCE_FAULT_TX : XROCE_FAULT_RX, opcode,
					 qp_number(qp), qp->attr.dest_qp_num,
					 .now = qp->engine->now };

	if (observer)
		observer->request_starts(qp, path);
	if (path || qp->service != ROCE_UD) {
		path_read_gids(path ?: &qp->path, gids[0], gids[1]);
		subject.peer.gid = gids[1];
	}
	return fault_pick_failure(&lane_session->device->info, lane_session->session.fault_counts,
				  XROCE_FAULT_COMPLETE, 0, &subject);
}

void faults_follow_device(struct device *device)
{
	bool completes = has_rule(&device->info, XROCE_FAULT_COMPLETE);
	bool fails = faults_fail_calls(&device->info);

	__atomic_store_n(&device->fails_calls, fails, __ATOMIC_RELAXED);
	if (fails)
		__atomic_store_n(&had_rules_on_calls, true, __ATOMIC_RELAXED);
	for_each_lane_session(lane_session, device)
		lane_session->lane.ops.pick_status = completes || observer ? pick_status : NULL;
}

int faults_refuse(int error)
{
	return error ? refuse_by(NONE, error, "a fault rule fails the call") : 0;
}

int faults_try_call(struct device *device, enum xroce_call call, struct call_subject about)
{
	struct fault_subject subject = { XROCE_FAULT_TX, .local_qp = about.qpn,
					 .peer.gid = about.peer_gid, .now = clock_now() };

	lock_take(&device->lock);

	int error = fault_pick_failure(&device->info, device->first.session.fault_counts,
				       XROCE_FAULT_FAIL, call, &subject);

	lock_release(&device->lock);
	return faults_refuse(error);
}
