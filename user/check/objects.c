/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/objects.h"

#include "check/arming.h"
#include "check/buffers.h"
#include "check/calls.h"
#include "check/delays.h"
#include "check/polling.h"
#include "check/posting.h"
#include "check/timing.h"
#include "protocol/network.h"
#include "rdmacm/private.h"

static struct tracked_qp *tracked_qp(const struct ibv_qp *qp)
{
	return (struct tracked_qp *)qp_of(qp)->object.tracked;
}

/* What rdma_create_qp() and its kind make belongs to an id, or is librdmacm's for good. */
static bool is_librarys(enum value_type type)
{
	return thread_is_librarys() || (call_is_nested() && !strncmp(log_verb, "rdma_", 5) &&
					type != TYPE_QP && type != TYPE_SRQ);
}

static void *track_made(enum value_type type, const void *handle, size_t size)
{
	return track(type, handle, size, is_librarys(type));
}

static void adopt_qp(struct ibv_qp *ibv)
{
	struct tracked_qp *tracked = track_made(TYPE_QP, ibv, sizeof(*tracked));

	if (!tracked)
		return;

	struct qp *qp = &qp_of(ibv)->shared->qp;
	struct queue queue = { .owner = &tracked->tracked,
			       .device = device_of(ibv),
			       .engine = &qp->engine,
			       .qp = qp };

	tracked->tracked.number = ibv->qp_num;
	tracked->sends = tracked->receives = queue;
	tracked->sends.is_for_sends = true;
	tracked->sends.max_wr = &qp->sq.max_wr;
	tracked->sends.cq = qp->send_cq ? tracked_cq_of(qp->send_cq) : NULL;
	tracked->receives.max_wr = &qp->rq.max_wr;
	tracked->receives.cq = qp->recv_cq ? tracked_cq_of(qp->recv_cq) : NULL;
	queue_start(&tracked->sends, qp->sq.max_sge);
	queue_start(&tracked->receives, qp->rq.max_sge);
	list_init(&tracked->delay);
	tracked->end =
		(struct xroce_qp_end){ private_network.id, ibv->qp_num, .type = ibv->qp_type };

	struct lane *lane = lane_lock_holding(&qp->engine);

	qp_of(ibv)->object.tracked = &tracked->tracked;
	lock_release(&lane->lock);
	if (strcmp(log_verb, "ibv_open_qp") != 0)
		report_qp(XROCE_CHECK_QP, &tracked->end, made_at(&tracked->tracked));
}

static void adopt_srq(struct ibv_srq *ibv)
{
	struct tracked_srq *tracked = track_made(TYPE_SRQ, ibv, sizeof(*tracked));
	struct recv_queue *queue = &srq_of(ibv)->srq.queue;

	if (!tracked)
		return;
	tracked->receives = (struct queue){ .owner = &tracked->tracked,
					    .device = device_of(ibv),
					    .engine = &queue->engine,
					    .max_wr = &queue->max_wr };
	queue_start(&tracked->receives, queue->max_sge);
	srq_of(ibv)->object.tracked = &tracked->tracked;
}

static void adopt_cq(struct ibv_cq *ibv, const struct ibv_cq_init_attr_ex *attr)
{
	struct tracked_cq *tracked = track_made(TYPE_CQ, ibv, sizeof(*tracked));

	if (!tracked)
		return;
	tracked->cq = &cq_of(ibv)->cq;
	tracked->wc_flags = attr->wc_flags;
	tracked->channel = (struct tracked_channel *)tracked_find(TYPE_CHANNEL, ibv->channel);
	list_init(&tracked->delays);
	list_init(&tracked->stalled);
	cq_of(ibv)->object.tracked = &tracked->tracked;
	polling_take_over_cq(&cq_of(ibv)->extended);
}

/* One call may be made of another, and then the inner one has adopted it. */
static void adopt(const struct call *call, void *handle)
{
	enum value_type type = call->signature->result;
	struct tracked *tracked;

	switch (type) {
	case TYPE_QP:
		adopt_qp(handle);
		break;
	case TYPE_SRQ:
		adopt_srq(handle);
		break;
	case TYPE_CQ:
		adopt_cq(handle, call_find(call, TYPE_CQ_INIT_EX));
		break;
	case TYPE_CONTEXT:
		track_made(type, handle, sizeof(*tracked));
		posting_take_over(handle);
		polling_take_over(handle);
		arming_take_over(handle);
		break;
	case TYPE_CHANNEL:
		track_made(type, handle, sizeof(struct tracked_channel));
		break;
	default:
		tracked = track_made(type, handle, sizeof(*tracked));
		if (tracked && type == TYPE_MR)
			tracked->number = ((struct ibv_mr *)handle)->lkey;
	}
}

/* A synchronous id keeps its events itself. */
static void adopt_cm_event(const struct call *call)
{
	const struct rdma_cm_event *event = *(struct rdma_cm_event **)call_pointer(call, 1);

	track_made(TYPE_CM_EVENT, event, sizeof(struct tracked));
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		track(TYPE_CM_ID, event->id, sizeof(struct tracked), false);
	dawdle();
}

static void note_modified_qp(const struct call *call)
{
	struct ibv_qp *ibv = call_pointer(call, 0);
	const struct ibv_qp_attr *attr = call_pointer(call, 1);
	struct tracked_qp *tracked = tracked_qp(ibv);
	const struct shared_qp *shared = qp_of(ibv)->shared;
	struct lane *lane = lane_lock_holding(qp_engine(ibv));
	struct xroce_qp_end *end = &tracked->end;
	int mask = (int)call->arguments[2];

	if (shared->qp.state == IBV_QPS_RESET)
		posting_reset(tracked);
	if (mask & IBV_QP_SQ_PSN)
		end->sq_psn = attr->sq_psn;
	if (mask & IBV_QP_RQ_PSN)
		end->rq_psn = attr->rq_psn;
	end->state = shared->qp.state;
	end->dest_qpn = shared->qp.attr.dest_qp_num;
	end->mtu = shared->qp.mtu;
	end->max_rd_atomic = shared->qp.attr.max_rd_atomic;
	end->max_dest_rd_atomic = shared->qp.attr.max_dest_rd_atomic;
	memcpy(end->sgid, shared->route.ends.sgid, GID_SIZE);
	memcpy(end->dgid, shared->route.ends.dgid, GID_SIZE);

	struct xroce_qp_end copy = *end;

	lock_release(&lane->lock);
	report_qp(XROCE_CHECK_QP, &copy, HERE("modified at"));
}

/* An adapter has sent what was posted long before such a call takes effect. */
static void await_delay(const struct call *call)
{
	delay_await_end(tracked_qp(call_pointer(call, 0)));
}

static void list_queues(struct tracked_qp *qp, bool are_listed)
{
	queue_list(&qp->sends, are_listed);
	queue_list(&qp->receives, are_listed);
}

/* A search must not meet a queue whose QP is half gone. */
static void prepare_destroying_qp(const struct call *call)
{
	struct ibv_qp *ibv = call_pointer(call, 0);
	struct tracked_qp *tracked = tracked_qp(ibv);

	await_delay(call);
	arming_raise_spare_event(ibv->send_cq);
	arming_raise_spare_event(ibv->recv_cq);
	list_queues(tracked, false);
}

static void keep_qp(const struct call *call)
{
	list_queues(tracked_qp(call_pointer(call, 0)), true);
}

static void prepare_destroying_srq(const struct call *call)
{
	queue_list(shared_receives_of(&srq_of(call_pointer(call, 0))->srq), false);
}

static void keep_srq(const struct call *call)
{
	queue_list(shared_receives_of(&srq_of(call_pointer(call, 0))->srq), true);
}

static void prepare_destroying_cq(const struct call *call)
{
	arming_end_stall(tracked_cq_of(&cq_of(call_pointer(call, 0))->cq));
}

static void prepare_deregistering(const struct call *call)
{
	check_deregistration(call_pointer(call, 0));
}

static void prepare_destroying_ah(const struct call *call)
{
	check_ah_destruction(call_pointer(call, 0));
}

static void prepare_closing(const struct call *call)
{
	if (!call_is_nested())
		check_leaks(call_pointer(call, 0));
}

static void prepare_destroying_id(const struct call *call)
{
	const struct rdma_cm_id *id = call_pointer(call, 0);

	HOLD_CHECKER_LOCK();
	const struct tracked *qp = tracked_find(TYPE_QP, id->qp);

	if (qp && !is_destroyed(qp))
		report(A_NOTE(ID_BEFORE_QP, HERE("destroyed at"), made_at(qp)),
		       "The id still has %s, which rdma_destroy_qp() can then no longer destroy.\n"
		       "An adapter's QP would stay connected until ibv_destroy_qp() or the end of the process.",
		       tracked_name(qp).text);
}

static void prepare_waiting(const struct call *call)
{
	arming_check_wait(call_pointer(call, 0));
}

static void note_cq_event(const struct call *call)
{
	arming_check_event(*(struct ibv_cq **)call_pointer(call, 1));
	dawdle();
}

static void note_acks(const struct call *call)
{
	arming_check_acks(call_pointer(call, 0));
}

static const struct steps {
	const char *verb;
	void (*before)(const struct call *call);
	void (*on_success)(const struct call *call);
	void (*on_failure)(const struct call *call);
} all_steps[] = {
	{ "ibv_get_cq_event", prepare_waiting, note_cq_event, NULL },
	{ "ibv_ack_cq_events", NULL, note_acks, NULL },
	{ "ibv_dereg_mr", prepare_deregistering, NULL, NULL },
	{ "ibv_destroy_ah", prepare_destroying_ah, NULL, NULL },
	{ "ibv_modify_qp", await_delay, note_modified_qp, NULL },
	{ "ibv_destroy_qp", prepare_destroying_qp, NULL, keep_qp },
	{ "ibv_destroy_srq", prepare_destroying_srq, NULL, keep_srq },
	{ "ibv_destroy_cq", prepare_destroying_cq, NULL, NULL },
	{ "ibv_close_device", prepare_closing, NULL, NULL },
	{ "rdma_get_cm_event", NULL, adopt_cm_event, NULL },
	{ "rdma_destroy_id", prepare_destroying_id, NULL, NULL },
};

static const struct steps *steps_of(const struct call *call)
{
	static const struct steps none;

	for (size_t i = 0; i < ARRAY_SIZE(all_steps); i++)
		if (!strcmp(all_steps[i].verb, call->signature->name))
			return &all_steps[i];
	return &none;
}

/* The objects that a new QP is to use are handles too. */
static bool check_qp_attributes(const struct call *call)
{
	const struct ibv_qp_init_attr_ex *attr = call_find(call, TYPE_QP_INIT_EX);

	return !attr || attr->qp_type == IBV_QPT_XRC_RECV ||
	       (check_handle(TYPE_CQ, attr->send_cq) && check_handle(TYPE_CQ, attr->recv_cq) &&
		check_handle(TYPE_SRQ, attr->srq) &&
		(!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || check_handle(TYPE_PD, attr->pd)));
}

/* A forked child has forgotten what it inherited, and cannot use it anyway. */
static bool is_about_tracked(const struct call *call)
{
	return tracked_find(call->signature->types[0], call_pointer(call, 0)) ||
	       call->signature->types[0] == TYPE_CM_CHANNEL;
}

bool objects_before_call(const struct call *call)
{
	const struct steps *steps = steps_of(call);

	if (!check_qp_attributes(call))
		return false;
	if (steps->before && is_about_tracked(call))
		steps->before(call);
	return true;
}

void objects_after_call(const struct call *call, bool succeeded)
{
	const struct steps *steps = steps_of(call);
	void (*after)(const struct call *call) = succeeded ? steps->on_success : steps->on_failure;
	struct rdma_cm_id **id = call_find(call, TYPE_CM_ID_POINTER);

	if (succeeded && call->signature->result < HANDLE_TYPE_COUNT)
		adopt(call, (void *)(uintptr_t)call->result);
	if (succeeded && id)
		track(TYPE_CM_ID, *id, sizeof(struct tracked), false);
	if (after && is_about_tracked(call))
		after(call);
}

static void end_qp(struct tracked_qp *qp)
{
	device_enter(qp->sends.device);
	posting_reset(qp);
	device_leave(qp->sends.device);
	posting_forbid((struct ibv_qp *)qp->tracked.handle);
	queue_free(&qp->sends);
	queue_free(&qp->receives);
	report_qp(XROCE_CHECK_QP_GONE, &qp->end, (struct place){ 0 });
}

void objects_handle_ended(const void *handle, void *memory)
{
	struct tracked *tracked = tracked_find_any(handle);
	int saved = errno;

	if (tracked && tracked->type == TYPE_QP && !is_destroyed(tracked))
		end_qp((struct tracked_qp *)tracked);
	if (tracked && tracked->type == TYPE_SRQ && !is_destroyed(tracked)) {
		queue_retire_all(&((struct tracked_srq *)tracked)->receives);
		queue_free(&((struct tracked_srq *)tracked)->receives);
	}
	untrack(handle, memory);
	errno = saved;
}
