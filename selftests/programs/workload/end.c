/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The life of one end of a connection. */
#include <stdlib.h>

#include "worker.h"

static bool sends(const struct end *end)
{
	return side_sends(end->plan, end->side);
}

static bool receives(const struct end *end)
{
	return side_sends(end->plan, !end->side);
}

void wake_peer(const struct end *end)
{
	wake(end->plan->threads[!end->side]);
}

static struct ibv_qp *create_qp(struct end *end)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_XRC_SEND, IBV_QPT_UC,
						  IBV_QPT_UD };
	struct ibv_qp_init_attr_ex init = { .qp_context = end };

	if (!sends(end)) {
		init.qp_type = IBV_QPT_XRC_RECV;
		init.comp_mask = IBV_QP_INIT_ATTR_XRCD;
		init.xrcd = device.xrcd;
		return made(ibv_create_qp_ex(device.context, &init));
	}
	init.qp_type = types[end->plan->service];
	init.send_cq = init.recv_cq = end->family->cq;
	init.srq = receives(end) ? end->responder.receives->srq : NULL;
	init.cap = (struct ibv_qp_cap){ ARRAY_SIZE(end->requester.queue), MAX_REQUESTS, 2, 2,
					MAX_INLINE };
	init.comp_mask = IBV_QP_INIT_ATTR_PD;
	init.pd = device.pd;
	if (is_reliable(end->plan)) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init.send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE | IBV_QP_EX_WITH_FLUSH;
	}
	return made(ibv_create_qp_ex(device.context, &init));
}

struct end *end_open(struct thread *thread, struct connection *connection, int side)
{
	struct end *end = made(calloc(1, sizeof(*end)));

	end->thread = thread;
	end->connection = connection;
	end->plan = &connection->plan;
	end->side = side;
	end->ours = &connection->ends[side];
	end->theirs = &connection->ends[!side];
	end->family = &thread->families[end->plan->service != RC];
	if (receives(end))
		receives_open(end);
	end->qp = create_qp(end);
	if (!sends(end))
		done(ibv_get_srq_num(end->responder.receives->srq, &end->ours->srqn));
	end->ours->gid = device.gid;
	end->ours->qpn = end->qp->qp_num;
	end->ours->progress++;
	wake_peer(end);
	return end;
}

static void connect_to_peer(struct end *end)
{
	const struct plan *plan = end->plan;
	struct ibv_qp_attr attr =
		connection_to(&end->theirs->gid, end->theirs->qpn, board->gid_index);

	attr.qp_access_flags |= IBV_ACCESS_FLUSH_GLOBAL;
	attr.qkey = plan->number;
	attr.path_mtu = MIN(plan->mtu, device.mtu);
	attr.sq_psn = attr.rq_psn = plan->psn;
	attr.max_rd_atomic = attr.max_dest_rd_atomic = plan->max_rd_atomic;
	attr.timeout = board->timeout;
	attr.rnr_retry = plan->rnr_retry;
	done(connect_qp(end->qp, attr));
	if (plan->service == UD)
		end->ah = made(ibv_create_ah(device.pd, &attr.ah_attr));
	end->phase = RUNNING;
	end->ours->progress++;
	if (receives(end)) {
		receives_refill(end);
		responder_next_round(end);
	}
}

static void close_end(struct end *end)
{
	unsigned int peer = end->plan->threads[!end->side];

	done(ibv_destroy_qp(end->qp));
	if (end->ah)
		done(ibv_destroy_ah(end->ah));
	requester_close(end);
	if (receives(end))
		responder_close(end);
	end->ours->owner = 0;
	wake(peer);
	free(end);
}

static bool has_srq(const struct end *end)
{
	return receives(end) && end->responder.receives->srq;
}

/* Returns whether the end lives on, until its queues are flushed. */
static bool leave(struct end *end)
{
	end->ours->leaving = true;
	if (end->phase == CONNECTING || (!has_srq(end) && seeded_one_in(&end->thread->random, 2))) {
		close_end(end);
		return false;
	}
	end->phase = FLUSHING;
	done(step_qp(end->qp, (struct ibv_qp_attr){}, IBV_QPS_ERR));
	return true;
}

static bool is_flushed(struct end *end)
{
	const struct receives *own = &end->responder.own;

	if (end->requester.posted != end->requester.completed)
		return false;
	if (!has_srq(end))
		return own->posted == own->completed;
	if (sends(end) && !end->last_wqe_reached)
		return false;
	drain(end->thread, end->family->cq);
	return true;
}

static bool has_finished(const struct end *end)
{
	unsigned int rounds = end->plan->rounds;

	return (!sends(end) || end->theirs->ready > rounds) &&
	       (!receives(end) || end->ours->ready > rounds) &&
	       end->requester.posted == end->requester.completed;
}

static bool run(struct end *end)
{
	unsigned int quits_in = end->plan->quits_in[end->side];

	if (receives(end) && now() >= end->responder.refill_at)
		receives_refill(end);
	if (sends(end))
		requester_step(end);
	if (quits_in && (sends(end) ? end->ours : end->theirs)->sent >= quits_in)
		return leave(end);
	if (!end->ours->finished && has_finished(end)) {
		end->ours->finished = true;
		wake_peer(end);
	}
	if (end->ours->finished && end->theirs->finished)
		return leave(end);
	if (end->theirs->leaving) {
		uint64_t *random = &end->thread->random;

		/* It sends on to a QP that is gone, and at times until its retries run out. */
		end->phase = ORPHANED;
		end->leave_at = seeded_one_in(random, 16)
					? NEVER
					: now() + seeded_below(random, 30 * MILLISECOND);
	}
	return true;
}

bool end_step(struct end *end)
{
	switch (end->phase) {
	case CONNECTING:
		if (end->theirs->qpn)
			connect_to_peer(end);
		else if (end->theirs->leaving)
			return leave(end);
		return true;
	case RUNNING:
		return run(end);
	case ORPHANED:
		if (end->requester.posted == end->requester.completed || now() > end->leave_at)
			return leave(end);
		return true;
	default:
		if (!is_flushed(end))
			return true;
		close_end(end);
		return false;
	}
}

void end_complete(struct end *end, const struct ibv_wc *wc)
{
	bool is_receive = wc->wr_id & RECEIVE_ID;
	bool excused =
		(wc->status == IBV_WC_RETRY_EXC_ERR && end->theirs->leaving) ||
		(wc->status == IBV_WC_WR_FLUSH_ERR && (end->ours->leaving || end->theirs->leaving));

	check(end, !wc->status || excused, "the connection broke: a %s has the status \"%s\"",
	      is_receive ? "receive" : "request", ibv_wc_status_str(wc->status));
	end->thread->totals->excused += wc->status == IBV_WC_RETRY_EXC_ERR;
	if (is_receive)
		responder_complete(end, wc);
	else
		requester_complete(end, wc);
}
