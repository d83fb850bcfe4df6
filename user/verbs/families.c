/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "verbs/families.h"

/* A CQ or an SRQ. */
struct member {
	struct family_node *node;
	struct engine **engine;
	struct poller *poller; /* NULL for an SRQ */
};

typedef void member_visitor(struct member member, void *context);

static void visit_members(struct device *device, member_visitor *visit, void *argument)
{
	list_for_each(struct context, context, &inventory_of(device)->contexts, link) {
		list_for_each(struct object, each, &context->objects[OBJECT_CQ], link) {
			struct verbs_cq *cq = container_of(each, struct verbs_cq, object);

			visit((struct member){ &cq->node, &cq->cq.engine, &cq->poller }, argument);
		}
		list_for_each(struct object, each, &context->objects[OBJECT_SRQ], link) {
			struct verbs_srq *srq = container_of(each, struct verbs_srq, object);

			visit((struct member){ &srq->node, &srq->srq.queue.engine, NULL },
			      argument);
		}
	}
}

static struct family_node *family_node_of_cq(const struct cq *cq)
{
	return &container_of(cq, struct verbs_cq, cq)->node;
}

static struct family_node *head_of(struct family_node *node)
{
	for (; node->head; node = node->head)
		node->head = node->head->head ?: node->head;
	return node;
}

static void unite(struct family_node *one, struct family_node *other)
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

	*member.node = (struct family_node){ 0 };
	if (!poller || !poller_is_active(poller, now))
		return;
	member.node->thread = poller->thread;
	member.node->stays = !poller_is_steady(poller, now) || now < poller->stays_until;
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

		struct family_node *node = family_node_of_cq(qp->send_cq);

		if (qp->recv_cq)
			unite(node, family_node_of_cq(qp->recv_cq));
		if (qp->srq)
			unite(node, &container_of(qp->srq, struct verbs_srq, srq)->node);
		head_of(node)->stays |= qp->type != IBV_QPT_RC;
	}
	list_for_each(struct context, context, &inventory_of(device)->contexts, link) {
		list_for_each(struct object, each, &context->objects[OBJECT_SRQ], link) {
			const struct verbs_srq *srq = container_of(each, struct verbs_srq, object);

			if (srq->xrcd)
				head_of(family_node_of_cq(srq->srq.cq))->stays = true;
		}
	}
}

/* Who polls on one lane. */
struct lane_pollers {
	const struct engine *engine;
	const void *thread; /* one that could leave, or that asks whether it would be alone */
	bool has_own, has_others;
};

static bool may_leave(const struct family_node *head)
{
	return head->thread && !head->stays;
}

static void find_leaver(struct member member, void *argument)
{
	struct lane_pollers *pollers = argument;

	if (*member.engine == pollers->engine && may_leave(head_of(member.node)))
		pollers->thread = head_of(member.node)->thread;
}

static void count_poller(struct member member, void *argument)
{
	struct lane_pollers *pollers = argument;

	if (*member.engine != pollers->engine || !member.poller ||
	    !poller_is_active(member.poller, pollers->engine->now))
		return;
	if (member.poller->thread == pollers->thread &&
	    poller_is_steady(member.poller, pollers->engine->now))
		pollers->has_own = true;
	else
		pollers->has_others = true;
}

static struct lane_pollers find_pollers(struct lane_session *lane_session, const void *thread)
{
	struct lane_pollers pollers = { &lane_session->lane.engine, thread, false, false };

	visit_members(lane_session->device, count_poller, &pollers);
	return pollers;
}

/* Where the thread polls already, so that it has one link to look after. */
static struct lane_session *find_home(struct device *device, const void *thread)
{
	struct lane_session *idle = NULL;

	for_each_lane_session(lane_session, device) {
		struct lane_pollers pollers = find_pollers(lane_session, thread);

		if (pollers.has_others || !lane_session->lane.pump.link)
			continue;
		if (pollers.has_own)
			return lane_session;
		if (!idle && !lane_session->is_reserved)
			idle = lane_session;
	}
	return idle;
}

static void mark_if_threads(struct member member, void *argument)
{
	const struct lane_pollers *pollers = argument;
	const struct family_node *head = head_of(member.node);

	member.node->leaves = *member.engine == pollers->engine && may_leave(head) &&
			      head->thread == pollers->thread;
}

bool families_mark_one_thread(struct lane_session *lane_session, struct lane_session **home)
{
	struct lane_pollers pollers = { .engine = &lane_session->lane.engine };

	find_families(lane_session->device);
	visit_members(lane_session->device, find_leaver, &pollers);
	if (!pollers.thread || !find_pollers(lane_session, pollers.thread).has_others)
		return false;
	visit_members(lane_session->device, mark_if_threads, &pollers);
	*home = find_home(lane_session->device, pollers.thread);
	return true;
}

static void mark_if_on(struct member member, void *engine)
{
	member.node->leaves = *member.engine == engine;
}

void families_mark_all(struct lane_session *lane_session)
{
	visit_members(lane_session->device, mark_if_on, &lane_session->lane.engine);
}

static void hold_if_marked(struct member member, void *until)
{
	if (member.node->leaves && member.poller)
		member.poller->stays_until = *(uint64_t *)until;
}

void families_hold(struct device *device, uint64_t until)
{
	visit_members(device, hold_if_marked, &until);
}

bool qp_leaves(const struct qp *qp)
{
	return qp->send_cq && family_node_of_cq(qp->send_cq)->leaves;
}

static void assign_if_marked(struct member member, void *to)
{
	if (member.node->leaves)
		engine_assign(member.engine, to);
}

void families_assign(struct device *device, struct engine *to)
{
	visit_members(device, assign_if_marked, to);
}
