/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/families.h"

/* A CQ or an SRQ. */
struct member {
	struct kin *kin;
	struct engine **engine;
	struct poller *poller; /* NULL for an SRQ */
};

typedef void member_visitor(struct member member, void *context);

static void visit_members(struct device *device, member_visitor *visit, void *argument)
{
	list_for_each(struct context, context, &inventory_of(device)->contexts, link) {
		list_for_each(struct object, each, &context->objects[OBJECT_CQ], link) {
			struct verbs_cq *cq = container_of(each, struct verbs_cq, object);

			visit((struct member){ &cq->kin, &cq->cq.engine, &cq->poller }, argument);
		}
		list_for_each(struct object, each, &context->objects[OBJECT_SRQ], link) {
			struct verbs_srq *srq = container_of(each, struct verbs_srq, object);

			visit((struct member){ &srq->kin, &srq->srq.queue.engine, NULL }, argument);
		}
	}
}

static struct kin *kin_of_cq(const struct cq *cq)
{
	return &container_of(cq, struct verbs_cq, cq)->kin;
}

static struct kin *head_of(struct kin *kin)
{
	for (; kin->head; kin = kin->head)
		kin->head = kin->head->head ?: kin->head;
	return kin;
}

static void unite(struct kin *one, struct kin *other)
{
	one = head_of(one);
	other = head_of(other);
	if (one == other)
		return;
	one->stays |=
		other->stays || (one->thread && other->thread && one->thread != other->thread);
	one->thread = one->thread ?: other->thread;
	other->head = one;
}

static void begin_alone(struct member member, void *argument)
{
	const struct poller *poller = member.poller;
	uint64_t now = *(uint64_t *)argument;

	*member.kin = (struct kin){ 0 };
	if (!poller || !poller_is_active(poller, now))
		return;
	member.kin->thread = poller->thread;
	member.kin->stays = !poller_is_steady(poller, now) || now < poller->stays_until;
}

/* An unreliable QP would lose packets on the way, and XRC finds its SRQs within one engine. */
static void find_families(struct device *device)
{
	uint64_t now = clock_now();

	visit_members(device, begin_alone, &now);
	list_for_each(struct shared_qp, shared, &inventory_of(device)->qps, link) {
		const struct qp *qp = &shared->qp;

		if (!qp->send_cq)
			continue;

		struct kin *kin = kin_of_cq(qp->send_cq);

		if (qp->recv_cq)
			unite(kin, kin_of_cq(qp->recv_cq));
		if (qp->srq)
			unite(kin, &container_of(qp->srq, struct verbs_srq, srq)->kin);
		head_of(kin)->stays |= qp->type != IBV_QPT_RC;
	}
	list_for_each(struct context, context, &inventory_of(device)->contexts, link) {
		list_for_each(struct object, each, &context->objects[OBJECT_SRQ], link) {
			const struct verbs_srq *srq = container_of(each, struct verbs_srq, object);

			if (srq->xrcd)
				head_of(kin_of_cq(srq->srq.cq))->stays = true;
		}
	}
}

/* Who polls on one lane. */
struct census {
	const struct engine *engine;
	const void *thread; /* one that could leave, or that asks whether it would be alone */
	bool has_own, has_others;
};

static bool may_leave(const struct kin *head)
{
	return head->thread && !head->stays;
}

static void find_leaver(struct member member, void *argument)
{
	struct census *census = argument;

	if (*member.engine == census->engine && may_leave(head_of(member.kin)))
		census->thread = head_of(member.kin)->thread;
}

static void count_poller(struct member member, void *argument)
{
	struct census *census = argument;

	if (*member.engine != census->engine || !member.poller ||
	    !poller_is_active(member.poller, census->engine->now))
		return;
	if (member.poller->thread == census->thread &&
	    poller_is_steady(member.poller, census->engine->now))
		census->has_own = true;
	else
		census->has_others = true;
}

static struct census take_census(struct lane_session *lane_session, const void *thread)
{
	struct census census = { &lane_session->lane.engine, thread, false, false };

	visit_members(lane_session->device, count_poller, &census);
	return census;
}

/* Where the thread polls already, so that it has one link to look after. */
static struct lane_session *find_home(struct device *device, const void *thread)
{
	struct lane_session *idle = NULL;

	for_each_lane_session(lane_session, device) {
		struct census census = take_census(lane_session, thread);

		if (census.has_others || !lane_session->lane.pump.link)
			continue;
		if (census.has_own)
			return lane_session;
		if (!idle && !lane_session->is_reserved)
			idle = lane_session;
	}
	return idle;
}

static void mark_if_threads(struct member member, void *argument)
{
	const struct census *census = argument;
	const struct kin *head = head_of(member.kin);

	member.kin->leaves = *member.engine == census->engine && may_leave(head) &&
			     head->thread == census->thread;
}

bool families_mark_one_thread(struct lane_session *lane_session, struct lane_session **home)
{
	struct census census = { .engine = &lane_session->lane.engine };

	find_families(lane_session->device);
	visit_members(lane_session->device, find_leaver, &census);
	if (!census.thread || !take_census(lane_session, census.thread).has_others)
		return false;
	visit_members(lane_session->device, mark_if_threads, &census);
	*home = find_home(lane_session->device, census.thread);
	return true;
}

static void mark_if_on(struct member member, void *engine)
{
	member.kin->leaves = *member.engine == engine;
}

void families_mark_all(struct lane_session *lane_session)
{
	visit_members(lane_session->device, mark_if_on, &lane_session->lane.engine);
}

static void hold_if_marked(struct member member, void *until)
{
	if (member.kin->leaves && member.poller)
		member.poller->stays_until = *(uint64_t *)until;
}

void families_hold(struct device *device, uint64_t until)
{
	visit_members(device, hold_if_marked, &until);
}

bool qp_leaves(const struct qp *qp)
{
	return qp->send_cq && kin_of_cq(qp->send_cq)->leaves;
}

static void assign_if_marked(struct member member, void *to)
{
	if (member.kin->leaves)
		engine_assign(member.engine, to);
}

void families_assign(struct device *device, struct engine *to)
{
	visit_members(device, assign_if_marked, to);
}
