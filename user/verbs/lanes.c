/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/lanes.h"

#include <stdlib.h>

#include "runtime/client.h"
#include "runtime/control.h"
#include "verbs/families.h"

/* After that, the new lane's own QPs matter more. What it then drops is sent again. */
#define LONGEST_DEAFNESS (50 * MILLISECOND)
/* For a sender that had chosen the old port. */
#define LAST_PACKETS (200 * MICROSECOND)

struct move {
	struct lane_session *from, *to;
	uint32_t *qpns, count;
};

static int begin_move(struct move *move)
{
	struct device *device = move->from->device;
	struct lane *to = &move->to->lane;

	device_enter(device);
	move->qpns = calloc(move->from->lane.engine.qps.count + 1, sizeof(*move->qpns));
	list_for_each(struct shared_qp, shared, &inventory_of(device)->qps, link)
		if (move->qpns && qp_leaves(&shared->qp))
			move->qpns[move->count++] = qp_number(&shared->qp);

	int error = move->qpns ? qps_reserve(&to->engine, move->count) : ENOMEM;

	if (!error) {
		to->pump.deaf_until = to->engine.now + LONGEST_DEAFNESS;
		pump_send(&to->pump);
	}
	device_leave(device);
	return error;
}

static void hand_over(const struct move *move)
{
	struct device *device = move->from->device;
	struct lane *from = &move->from->lane, *to = &move->to->lane;

	/* A QP must not see the time step back. */
	lane_keep_time(to);
	pump_empty_link(&from->pump);
	lane_await_notices(from);
	list_for_each(struct shared_qp, shared, &inventory_of(device)->qps, link) {
		if (!qp_leaves(&shared->qp))
			continue;

		const struct xroce_qp_stats *old_slot = shared->qp.stats;

		qp_move(&shared->qp, &to->engine, lane_session_take_slot(move->to));
		lane_session_release_slot(move->from, old_slot);
	}
	families_assign(device, &to->engine);
	device_count_busy_lanes(device);
	pump_send(&from->pump);
}

/* Packets turn to the new port first, and wait there until the old one has given up its last. */
static int move_marked(struct lane_session *from, struct lane_session *to)
{
	struct move move = { from, to, NULL, 0 };
	int error = begin_move(&move) ?: client_move_qpns(from, to, move.qpns, move.count);

	if (!error && move.count)
		clock_sleep(LAST_PACKETS);
	device_enter(from->device);
	if (!error)
		hand_over(&move);
	else
		families_hold(from->device, clock_now() + PAUSE_AFTER_FAILED_MOVE);
	to->lane.pump.deaf_until = 0;
	pump_cycle(&to->lane.pump);
	device_leave(from->device);
	free(move.qpns);
	return error;
}

/* A window is bound through one QP and used through another, with no lock between lanes. */
static bool has_windows(struct device *device)
{
	lock_take(&device->lock);

	bool has = inventory_of(device)->object_counts[OBJECT_MW];

	lock_release(&device->lock);
	return has;
}

enum relief {
	RELIEVED,
	NO_RELIEF,
	NEEDS_A_LANE
};

static enum relief move_one_thread(struct lane_session *lane_session)
{
	struct device *device = lane_session->device;
	int cancel_state = device_begin_arranging(device);
	enum relief relief = NO_RELIEF;
	struct lane_session *home = NULL;
	bool has_leaver = false;

	if (!has_windows(device)) {
		device_enter(device);
		has_leaver = families_mark_one_thread(lane_session, &home);
		device_leave(device);
	}
	if (has_leaver && !home)
		relief = NEEDS_A_LANE;
	else if (has_leaver && !move_marked(lane_session, home))
		relief = RELIEVED;
	device_end_arranging(device, cancel_state);
	return relief;
}

bool lanes_relieve(struct lane_session *lane_session)
{
	enum relief relief = move_one_thread(lane_session);

	if (relief == NEEDS_A_LANE && control_open_lane(lane_session->device))
		relief = move_one_thread(lane_session);
	return relief == RELIEVED;
}

static int recall(struct lane_session *lane_session)
{
	struct device *device = lane_session->device;

	if (lane_session == &device->first)
		return 0;
	device_enter(device);
	families_mark_all(lane_session);
	device_leave(device);
	return move_marked(lane_session, &device->first);
}

int lanes_recall_all(struct device *device)
{
	int error = 0;

	for_each_lane_session(lane_session, device) {
		lock_take(&lane_session->lane.lock);

		bool has_qps = lane_session->lane.engine.qps.count;

		lock_release(&lane_session->lane.lock);
		if (has_qps && !error)
			error = recall(lane_session);
	}
	return error;
}

/* Only an RC QP can be on a further lane. */
static struct verbs_td *find_thread_domain(const struct ibv_qp *qp)
{
	if (qp->qp_type != IBV_QPT_RC || !qp->send_cq)
		return NULL;
	return thread_domain_of(qp->pd) ?: thread_domain_of(cq_of(qp->send_cq)->parent_domain);
}

/* Returns whether the domain has a lane now. */
static bool reserve_idle_lane(struct verbs_td *td)
{
	struct device *device = device_of(&td->ibv);

	device_enter(device);
	for_each_lane_session(lane_session, device) {
		if (td->lane_session || lane_session == &device->first ||
		    lane_session->is_reserved || !lane_session->lane.pump.link ||
		    lane_session->lane.engine.qps.count)
			continue;
		lane_session->is_reserved = true;
		td->lane_session = lane_session;
	}

	bool has_lane = td->lane_session;

	device_leave(device);
	return has_lane;
}

static unsigned int count_ports(struct device *device)
{
	unsigned int ports = 0;

	device_enter(device);
	for_each_lane_session(lane_session, device)
		ports += !!lane_session->lane.pump.link;
	device_leave(device);
	return ports;
}

void lanes_assign_thread_domain(const struct ibv_qp *qp)
{
	struct verbs_td *td = find_thread_domain(qp);
	struct device *device = device_of(qp);

	/* Another thread may take the lane that this one has asked for. */
	for (unsigned int ports = 0; td && !has_windows(device);) {
		unsigned int before = ports;

		ports = count_ports(device);
		if (reserve_idle_lane(td) || ports == before)
			return;
		control_ask_for_lane(device);
	}
}

static struct lane_session *lane_session_of_thread_domain(const struct ibv_qp *qp)
{
	const struct verbs_td *td = find_thread_domain(qp);

	if (!td)
		return NULL;
	lock_take(&device_of(qp)->lock);

	struct lane_session *lane_session = td->lane_session;

	lock_release(&device_of(qp)->lock);
	return lane_session && client_may_move_to(lane_session) ? lane_session : NULL;
}

/* What a new object uses. */
struct queues {
	struct device *device;
	unsigned int count;
	struct queue {
		struct engine **engine;
		bool has_users; /* without any, it can change lanes alone */
	} each[3];
};

static void add_queue(struct queues *queues, struct engine **engine, const struct object *object)
{
	lock_take(&queues->device->lock);
	queues->each[queues->count++] = (struct queue){ engine, object->users };
	lock_release(&queues->device->lock);
}

static struct lane_session *lane_session_holding(const struct queue *queue)
{
	return lane_session_of(lane_holding(queue->engine));
}

/* NULL if those in use are on different lanes. preferred, unless NULL, is for when none is in use.
 */
static struct lane_session *common_lane(const struct queues *queues, struct lane_session *preferred)
{
	struct lane_session *common = NULL;

	for (const struct queue *each = queues->each; each < queues->each + queues->count; each++) {
		if (!each->has_users)
			continue;
		if (common && common != lane_session_holding(each))
			return NULL;
		common = lane_session_holding(each);
	}
	return common ?: preferred ?: lane_session_holding(queues->each);
}

static void assign(const struct queues *queues, struct lane_session *home)
{
	for (const struct queue *each = queues->each; each < queues->each + queues->count; each++) {
		if (lane_session_holding(each) == home)
			continue;
		device_enter(queues->device);
		lane_await_notices(lane_holding(each->engine));
		engine_assign(each->engine, &home->lane.engine);
		device_leave(queues->device);
	}
}

static int recall_queues(const struct queues *queues)
{
	for (const struct queue *each = queues->each; each < queues->each + queues->count; each++) {
		int error = each->has_users ? recall(lane_session_holding(each)) : 0;

		if (error)
			return error;
	}
	assign(queues, &queues->device->first);
	return 0;
}

int lanes_recall_cq(struct ibv_cq *cq)
{
	struct queues queues = { .device = device_of(cq) };

	add_queue(&queues, cq_engine(cq), &cq_of(cq)->object);
	return recall_queues(&queues);
}

int lanes_prepare_qp(const struct ibv_qp *qp, uint32_t *qpn, struct lane_session **home)
{
	struct queues queues = { .device = device_of(qp) };
	struct lane_session *first = &queues.device->first;

	if (qp->send_cq)
		add_queue(&queues, cq_engine(qp->send_cq), &cq_of(qp->send_cq)->object);
	if (qp->recv_cq)
		add_queue(&queues, cq_engine(qp->recv_cq), &cq_of(qp->recv_cq)->object);
	if (qp->srq)
		add_queue(&queues, srq_engine(qp->srq), &srq_of(qp->srq)->object);

	*home = qp->qp_type == IBV_QPT_RC && !has_windows(queues.device)
			? common_lane(&queues, lane_session_of_thread_domain(qp))
			: NULL;

	int error = *home ? 0 : recall_queues(&queues);

	*home = *home ?: first;
	if (!error)
		error = client_allocate_qpn(*home, qpn);
	if (!error)
		assign(&queues, *home);
	return error;
}
