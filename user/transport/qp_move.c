/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Handing a QP from one engine to another. */
#include "transport/qp.h"

static void change_line(struct list *link, struct list *line)
{
	if (!list_linked(link))
		return;
	list_remove(link);
	list_append(line, link);
}

static void move_replies(struct responder *responder, struct engine *from, struct engine *to)
{
	struct replies *old = responder->replies;

	if (!old)
		return;
	responder->replies = pool_take(&to->replies);
	*responder->replies = *old;
	pool_give(&from->replies, old);
}

static void move_timer(struct timer *timer, struct engine *from, struct engine *to)
{
	uint64_t deadline = list_linked(&timer->link) ? timer->deadline : NEVER;

	timer_set(&from->timers, timer, from->now, NEVER);
	timer_set(&to->timers, timer, to->now, deadline);
}

void qp_move(struct qp *qp, struct engine *to, struct xroce_qp_stats *stats)
{
	struct engine *from = qp->engine;

	/* A pool may drop early packets at any time. */
	reorder_buffer_clear(&qp->requester.responses);
	reorder_buffer_clear(&qp->responder.requests);
	move_replies(&qp->responder, from, to);
	move_timer(&qp->timer, from, to);
	change_line(&qp->sending_link, &to->sending);
	change_line(&qp->replying_link, &to->replying);
	change_line(&qp->acknowledging_link, &to->acknowledging);
	from->in_flight -= qp->requester.charged;
	to->in_flight += qp->requester.charged;
	table_remove(&from->qps, &qp->entry);
	table_insert(&to->qps, &qp->entry, qp_number(qp));

	*stats = *qp->stats;
	qp->stats->qpn = 0;
	qp->stats = stats;

	qp->rq.engine = to;
	engine_assign(&qp->engine, to);
}
