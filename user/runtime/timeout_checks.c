/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "runtime/timeout_checks.h"

#include "runtime/client.h"

/* The numbers of the QPs, and of their peers. */
static void take_timeout_checks(struct lane *lane, struct xroce_qpns *own, struct xroce_qpns *peers)
{
	struct qp *qps[XROCE_MAX_LISTED_QPNS];

	lock_take(&lane->lock);
	if (lane->has_timeout_checks)
		own->count = peers->count =
			recovery_list_timeout_checks(&lane->engine, qps, ARRAY_SIZE(qps));
	for (uint32_t i = 0; i < own->count; i++) {
		own->qpns[i] = qp_number(qps[i]);
		peers->qpns[i] = qps[i]->attr.dest_qp_num;
	}
	lane->has_timeout_checks = own->count == ARRAY_SIZE(qps);
	if (lane->has_timeout_checks)
		lane->call_control(lane);
	lock_release(&lane->lock);
}

void timeout_checks_tend(struct lane_session *lane_session)
{
	struct lane *lane = &lane_session->lane;
	struct xroce_qpns own = { 0 }, peers = { 0 };

	take_timeout_checks(lane, &own, &peers);
	if (!own.count)
		return;

	uint64_t backlogs = client_find_backlogs(lane_session, &peers);

	lane_enter(lane);
	for (uint32_t i = 0; i < own.count; i++) {
		struct qp *qp = engine_find_qp(&lane->engine, own.qpns[i]);

		if (qp)
			recovery_answer_timeout_check(qp, backlogs >> i & 1);
	}
	pump_cycle(&lane->pump);
	lane_leave(lane);
}
