/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Creating, changing and destroying queue pairs. */
#include "base/mtu.h"
#include "base/newer_verbs.h"
#include "base/user_memory.h"
#include "verbs/events.h"
#include "verbs/lanes.h"
#include "verbs/routes.h"
#include "runtime/client.h"

#define KNOWN_MASK                                                                     \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static void count_users(const struct verbs_qp *qp, int change)
{
	const struct ibv_qp *ibv = &qp->ibv;

	if (ibv->pd)
		pd_of(ibv->pd)->object.users += change;
	if (ibv->send_cq)
		cq_of(ibv->send_cq)->object.users += change;
	if (ibv->recv_cq && ibv->recv_cq != ibv->send_cq)
		cq_of(ibv->recv_cq)->object.users += change;
	if (ibv->srq)
		srq_of(ibv->srq)->object.users += change;
	if (qp->xrcd)
		xrcd_of(qp->xrcd)->object.users += change;
}

static int check_send_ops(uint64_t flags)
{
	const uint64_t atomics =
		IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;

	if (adapter_require(EXTENDED_QP) || (flags & atomics && adapter_require(ATOMICS)) ||
	    (flags & IBV_QP_EX_WITH_BIND_MW && adapter_require(WINDOWS)) ||
	    (flags & IBV_QP_EX_WITH_ATOMIC_WRITE && adapter_require(ATOMIC_WRITE)) ||
	    (flags & IBV_QP_EX_WITH_FLUSH && adapter_require(FLUSH)))
		return errno;
	return 0;
}

static int check_against_adapter(const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;
	bool has_send_ops = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
	     is_plain = adapter->max_plain_inline && !has_send_ops && attr->qp_type != IBV_QPT_UD,
	     is_xrc = attr->qp_type == IBV_QPT_XRC_SEND;

	if ((attr->qp_type == IBV_QPT_UC &&
	     adapter_check_feature(FEATURE_UC, adapter->qp_type_error)) ||
	    (is_xrc && adapter_check_feature(FEATURE_XRC, adapter->qp_type_error)) ||
	    (has_send_ops && check_send_ops(attr->send_ops_flags)) ||
	    adapter_check_field(cap, max_send_wr,
				is_plain ? adapter->max_plain_send_wr : adapter->max_wr) ||
	    adapter_check_field(cap, max_send_sge, adapter->max_sge) ||
	    adapter_check_field(cap, max_inline_data,
				is_plain ? adapter->max_plain_inline : adapter->max_inline))
		return errno;
	if (attr->srq || is_xrc)
		return 0;
	return adapter_check_field(cap, max_recv_wr, adapter->max_wr)
		       ?: adapter_check_field(cap, max_recv_sge, adapter->max_sge);
}

static int check_attributes(const struct ibv_qp_init_attr_ex *attr)
{
	enum ibv_qp_type type = attr->qp_type;

	if (type == IBV_QPT_RAW_PACKET || type == IBV_QPT_DRIVER)
		return refuse(EOPNOTSUPP, "there are no raw packet or vendor QPs");
	if (type != IBV_QPT_XRC_RECV &&
	    (type > IBV_QPT_XRC_RECV || !(operations[IBV_WR_SEND].qp_types >> type & 1)))
		return refuse(EINVAL, "qp_type is unknown");
	if (attr->comp_mask & ~KNOWN_MASK ||
	    (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags))
		return refuse(EOPNOTSUPP, "there are no create_flags, TSO or RSS");
	if (type == IBV_QPT_XRC_RECV)
		return attr->comp_mask & IBV_QP_INIT_ATTR_XRCD && attr->xrcd
			       ? 0
			       : refuse(EINVAL, "an XRC target needs an xrcd");
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || !attr->send_cq ||
	    (!attr->recv_cq && type != IBV_QPT_XRC_SEND))
		return refuse(EINVAL, "the QP needs a pd, a send_cq and a recv_cq");
	if (attr->send_cq->context != attr->pd->context ||
	    (attr->recv_cq && attr->recv_cq->context != attr->pd->context) ||
	    (attr->srq && (attr->srq->context != attr->pd->context || srq_of(attr->srq)->xrcd)))
		return refuse(EINVAL, "a CQ or the SRQ is of another context, or the SRQ is XRC's");
	return check_against_adapter(attr);
}

static struct verbs_qp *make_handle(struct ibv_context *context,
				    const struct ibv_qp_init_attr_ex *attr)
{
	bool target = attr->qp_type == IBV_QPT_XRC_RECV,
	     receives = !target && attr->qp_type != IBV_QPT_XRC_SEND;
	struct ibv_pd *pd = target ? NULL : attr->pd;
	bool from_allocator;
	struct verbs_qp *qp = domain_allocate(pd, sizeof(*qp), OBJECT_QP, &from_allocator);

	if (!qp)
		return NULL;
	qp->ibv = (struct ibv_qp){
		.context = context,
		.qp_context = attr->qp_context,
		.pd = pd,
		.send_cq = target ? NULL : attr->send_cq,
		.recv_cq = receives ? attr->recv_cq : NULL,
		.srq = receives ? attr->srq : NULL,
		.qp_type = attr->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	qp->xrcd = target ? attr->xrcd : NULL;
	qp->from_allocator = from_allocator;
	event_source_init(&qp->events, &qp->ibv);
	return qp;
}

static void free_handle(struct verbs_qp *qp)
{
	free(qp->builder);
	domain_free(qp->ibv.pd, qp, OBJECT_QP, qp->from_allocator);
}

static void attach_handle(struct verbs_qp *qp, struct shared_qp *shared)
{
	qp->shared = shared;
	qp->ibv.handle = qp->object.handle;
	qp->ibv.qp_num = qp_number(&shared->qp);
	qp->ibv.state = shared->qp.state;
	list_append(&shared->handles, &qp->in_shared);
	count_users(qp, 1);
}

static int add_qp(struct lane_session *lane_session, struct verbs_qp *qp,
		  const struct ibv_qp_init_attr_ex *attr, uint32_t qpn)
{
	const struct ibv_qp *ibv = &qp->ibv;
	struct lane *lane = &lane_session->lane;
	struct shared_qp *shared = calloc(1, sizeof(*shared));
	int error = shared ? object_add(ibv->context, &qp->object, OBJECT_QP, &qp->ibv) : ENOMEM;

	if (error)
		goto free_shared;

	struct qp_config config = {
		.type = ibv->qp_type,
		.qpn = qpn,
		.domain = qp->xrcd ? xrcd_of(qp->xrcd)->domain : protection_of(ibv->pd),
		.send_cq = ibv->send_cq ? &cq_of(ibv->send_cq)->cq : NULL,
		.recv_cq = ibv->recv_cq ? &cq_of(ibv->recv_cq)->cq : NULL,
		.srq = ibv->srq ? &srq_of(ibv->srq)->srq : NULL,
		.cap = attr->cap,
		.signal_all = attr->sq_sig_all,
		.stats = lane_session_take_slot(lane_session),
	};

	error = qp_init(&shared->qp, &lane->engine, &config);
	if (explain(lane, error))
		goto remove_object;
	list_init(&shared->handles);
	list_append(&inventory_of(lane_session->device)->qps, &shared->link);
	attach_handle(qp, shared);
	device_count_busy_lanes(lane_session->device);
	return 0;

remove_object:
	log_limits_behind(error);
	lane_session_release_slot(lane_session, config.stats);
	object_remove(ibv->context, &qp->object);
free_shared:
	free(shared);
	return error;
}

static int place_qp(struct verbs_qp *qp, const struct ibv_qp_init_attr_ex *attr,
		    struct ibv_qp_attr *granted)
{
	struct device *device = device_of(&qp->ibv);
	int cancel_state = device_begin_arranging(device);
	struct lane_session *lane_session;
	uint32_t qpn;
	int error = lanes_prepare_qp(&qp->ibv, &qpn, &lane_session);

	if (!error) {
		device_enter(device);
		error = add_qp(lane_session, qp, attr, qpn);
		if (!error)
			qp_query(&qp->shared->qp, granted);
		device_leave(device);
		if (error)
			client_free_qpn(device, qpn);
	}
	device_end_arranging(device, cancel_state);
	return error;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	VERB_AS("ibv_create_qp_ex", create_qp_ex, context, attr);
	FAIL_BY_RULE(context, ibv_create_qp, NULL);
	struct device *device = context_of(context)->device;
	struct verbs_qp *qp = check_attributes(attr) ? NULL : make_handle(context, attr);
	struct ibv_qp_attr granted;

	if (!qp)
		return NULL;

	int error = client_open_first_port(device);

	if (error)
		goto free_handle;
	user_memory_protect();
	lanes_assign_thread_domain(&qp->ibv);
	error = place_qp(qp, attr, &granted);
	if (error)
		goto free_handle;

	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS &&
	    (error = builder_create(qp, attr->send_ops_flags))) {
		ibv_destroy_qp(&qp->ibv);
		errno = error;
		return NULL;
	}
	attr->cap = granted.cap;
	return &qp->ibv;

free_handle:
	free_handle(qp);
	errno = error;
	return NULL;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	VERB(ibv_create_qp, pd, attr);
	struct ibv_qp_init_attr_ex extended = {
		attr->qp_context, attr->send_cq,    attr->recv_cq,	 attr->srq, attr->cap,
		attr->qp_type,	  attr->sq_sig_all, IBV_QP_INIT_ATTR_PD, .pd = pd
	};
	struct ibv_qp *qp = create_qp_ex(pd->context, &extended);

	attr->cap = extended.cap;
	return qp;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	VERB_AS("ibv_open_qp", open_qp, context, attr);
	FAIL_BY_RULE(context, ibv_open_qp, NULL);
	const uint32_t required =
		IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
	struct device *device = context_of(context)->device;

	if ((attr->comp_mask & ~IBV_QP_OPEN_ATTR_CONTEXT) != required ||
	    attr->qp_type != IBV_QPT_XRC_RECV || !attr->xrcd)
		return refuse_null(EINVAL,
				   "only an XRC target can be opened, by its xrcd and number");

	struct verbs_qp *qp = make_handle(
		context,
		&(struct ibv_qp_init_attr_ex){
			.qp_context = attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context
										 : NULL,
			.qp_type = IBV_QPT_XRC_RECV,
			.xrcd = attr->xrcd });

	if (!qp)
		return NULL;
	device_enter(device);

	struct qp *found = engine_find_qp(&device->first.lane.engine, attr->qp_num);
	struct shared_qp *shared = found ? container_of(found, struct shared_qp, qp) : NULL;
	int error = shared && shared->qp.domain == xrcd_of(attr->xrcd)->domain
			    ? object_add(context, &qp->object, OBJECT_QP, &qp->ibv)
			    : refuse(EINVAL, "this process has no QP 0x%06x in the domain",
				     attr->qp_num);

	if (!error)
		attach_handle(qp, shared);
	device_leave(device);
	if (!error)
		return &qp->ibv;
	free_handle(qp);
	return NULL;
}

/* With the device arranged and entered. True if it was the QP's last handle. */
static bool remove_handle(struct verbs_qp *qp)
{
	struct shared_qp *shared = qp->shared;
	struct lane *lane = lane_of_engine(shared->qp.engine);

	object_remove(qp->ibv.context, &qp->object);
	count_users(qp, -1);
	list_remove(&qp->in_shared);

	bool last = list_empty(&shared->handles);

	if (last) {
		qp_free(&shared->qp);
		lane_session_release_slot(lane_session_of(lane), shared->qp.stats);
		list_remove(&shared->link);
		free(shared);
		device_count_busy_lanes(device_of(&qp->ibv));
	}
	pump_send(&lane->pump);
	return last;
}

int ibv_destroy_qp(struct ibv_qp *ibv)
{
	VERB(ibv_destroy_qp, ibv);
	FAIL_BY_RULE_ON_QP(ibv, ibv_destroy_qp, errno);
	struct device *device = device_of(ibv);
	struct verbs_qp *qp = qp_of(ibv);
	int cancel_state = device_begin_arranging(device);

	lane_drain_qp(&qp->shared->qp);
	device_enter(device);

	bool is_attached = qp->shared->qp.groups, last = !is_attached && remove_handle(qp);

	device_leave(device);
	device_end_arranging(device, cancel_state);
	if (is_attached)
		return refuse(EBUSY, "the QP is attached to a multicast group");
	if (last)
		client_free_qpn(device, ibv->qp_num);
	events_settle_qp(qp);
	free_handle(qp);
	return 0;
}

static int check_modify(struct ibv_qp *ibv, const struct ibv_qp_attr *attr, int mask)
{
	struct device *device = device_of(ibv);

	device_enter(device);

	int error = qp_check_modify(&qp_of(ibv)->shared->qp, attr, mask, XROCE_MAX_MTU);

	error = explain(lane_holding(qp_engine(ibv)), error);
	device_leave(device);
	return error;
}

static int check_path_mtu(struct device *device, enum ibv_mtu wanted,
			  const struct xroce_route *route)
{
	lock_take(&device->lock);

	uint32_t active = adapter_active_mtu(&device->info), bytes = mtu_bytes(wanted);

	lock_release(&device->lock);

	bool is_above_active =
		bytes > active &&
		wanted > __atomic_load_n(&inventory_of(device)->agreed_mtu, __ATOMIC_RELAXED);

	if (bytes > route->mtu || (is_above_active && adapter_is_chosen()))
		return refuse_by(
			MTU_TOO_LARGE, EINVAL,
			"path_mtu is %u, and the port's active MTU is %u; lower it, or raise the interface's MTU",
			bytes, MIN(active, route->mtu));
	return 0;
}

/* Makes the program's attributes the engine's. */
static int take_attributes(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
			   struct xroce_route *route)
{
	if (adapter->lowers_rd_atomic)
		attr->max_rd_atomic = MIN(attr->max_rd_atomic, adapter->max_rd_atomic);
	if ((mask & IBV_QP_MAX_QP_RD_ATOMIC &&
	     adapter_check_field(attr, max_rd_atomic, adapter->max_rd_atomic)) ||
	    (mask & IBV_QP_MAX_DEST_RD_ATOMIC &&
	     adapter_check_field(attr, max_dest_rd_atomic, adapter->max_rd_atomic)))
		return EINVAL;
	if (!(mask & IBV_QP_AV))
		return 0;

	int error = check_modify(ibv, attr, mask)
			    ?: client_resolve(device_of(ibv), &attr->ah_attr, route);

	if (!error && mask & IBV_QP_PATH_MTU)
		error = check_path_mtu(device_of(ibv), attr->path_mtu, route);
	attr->ah_attr.grh.sgid_index = gid_index_of_device(attr->ah_attr.grh.sgid_index);
	return error;
}

/* Not during a move, when neither lane has all that has come. */
static void drain(struct ibv_qp *qp)
{
	int cancel_state = device_begin_arranging(device_of(qp));

	lane_drain_qp(&qp_of(qp)->shared->qp);
	device_end_arranging(device_of(qp), cancel_state);
}

int ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	VERB(ibv_modify_qp, ibv, attr, mask);
	FAIL_BY_RULE_ON_QP(ibv, ibv_modify_qp, errno);
	bool stops = mask & IBV_QP_STATE &&
		     (attr->qp_state == IBV_QPS_ERR || attr->qp_state == IBV_QPS_RESET);
	struct device *device = device_of(ibv);
	struct qp *qp = &qp_of(ibv)->shared->qp;
	struct xroce_route route;
	struct ibv_qp_attr taken = *attr;
	int error = check_not_inherited(ibv->context) ?: take_attributes(ibv, &taken, mask, &route);

	if (error)
		return error;
	/* A disconnect comes through the daemon, and can overtake the peer's last ACK. */
	if (stops || (mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_SQD))
		drain(ibv);
	device_enter(device);

	struct lane *lane = lane_of_engine(qp->engine);

	if (device->info.removed && !stops) {
		error = refuse(ENODEV, "%s is gone", device->name);
	} else {
		uint32_t mtu = mask & IBV_QP_AV ? route.mtu : adapter_active_mtu(&device->info);

		error = qp_modify(qp, &taken, mask, &(struct qp_surroundings){ mtu, &route });
		error = explain(lane, error);
	}
	if (!error && mask & IBV_QP_AV)
		route_follow(device, &qp_of(ibv)->shared->route, attr->ah_attr.grh.sgid_index,
			     &route);
	if (qp->state == IBV_QPS_RESET)
		qp_of(ibv)->shared->route.exists = false;
	ibv->state = qp->state;
	pump_send(&lane->pump);
	device_leave(device);
	return error;
}

int ibv_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		 struct ibv_qp_init_attr *init_attr)
{
	VERB(ibv_query_qp, ibv, attr, mask, init_attr);
	FAIL_BY_RULE_ON_QP(ibv, ibv_query_qp, errno);
	const struct qp *qp = &qp_of(ibv)->shared->qp;
	struct lane *lane = lane_lock_holding(&qp->engine);

	qp_query(qp, attr);
	if (attr->ah_attr.is_global)
		attr->ah_attr.grh.sgid_index = qp_of(ibv)->shared->route.shown_sgid_index;
	if (mask & IBV_QP_STATE)
		ibv->state = qp->state;
	lock_release(&lane->lock);
	*init_attr = (struct ibv_qp_init_attr){ ibv->qp_context,  ibv->send_cq, ibv->recv_cq,
						ibv->srq,	  attr->cap,	ibv->qp_type,
						qp->sq.signal_all };
	return 0;
}

/* A WRITE's last bytes land last, but memcpy() promises no order among the others. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	VERB(ibv_query_qp_data_in_order, qp, op, flags);
	(void)qp, (void)op, (void)flags;
	return 0;
}

static bool seems_empty(const struct cq *cq)
{
	return cq && __atomic_load_n(&container_of(cq, struct verbs_cq, cq)->seems_empty,
				     __ATOMIC_RELAXED);
}

static bool has_missed_completions(struct qp *qp, bool takes_in)
{
	bool sends = seems_empty(qp->send_cq), receives = seems_empty(qp->recv_cq);

	for (int i = 0; takes_in && (sends || receives) && i < DRAIN_BATCHES; i++)
		takes_in = pump_cycle(&lane_of_engine(qp->engine)->pump);
	qp_act_on_delayed_ack(qp);
	return (sends && qp->send_completions.unpolled) ||
	       (receives && qp->recv_completions.unpolled);
}

bool qp_has_missed_completions(struct device *device, uint32_t qpn, bool takes_in)
{
	bool missed = false;

	device_enter(device);
	for_each_lane_session(lane_session, device) {
		struct qp *qp = engine_find_qp(&lane_session->lane.engine, qpn);

		if (qp)
			missed = has_missed_completions(qp, takes_in);
	}
	device_leave(device);
	return missed;
}

void qp_set_ops(struct verbs_context *verbs)
{
	verbs->create_qp_ex = create_qp_ex;
	verbs->open_qp = open_qp;
}
