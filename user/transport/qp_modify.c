/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The specification's state transitions, and the attributes that each takes. */
#include <stdio.h>

#include "base/mtu.h"
#include "transport/qp_path.h"

#define BASIC (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define MIGRATION (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)
#define RUNNING \
	(IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY | IBV_QP_MIN_RNR_TIMER | MIGRATION)

/* For all types of QP together: attributes_of() leaves each type its own. */
static const struct transition {
	enum ibv_qp_state from, to;
	int required, optional;
} transitions[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, BASIC, 0 },
	{ IBV_QPS_INIT, IBV_QPS_INIT, 0, BASIC },
	{ IBV_QPS_INIT, IBV_QPS_RTR, PEER | RESPONDER, (BASIC & ~IBV_QP_PORT) | IBV_QP_ALT_PATH },
	{ IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | REQUESTER, RUNNING },
	{ IBV_QPS_RTS, IBV_QPS_RTS, 0, RUNNING },
	{ IBV_QPS_RTS, IBV_QPS_SQD, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY },
	{ IBV_QPS_SQD, IBV_QPS_RTS, 0, RUNNING },
	{ IBV_QPS_SQD, IBV_QPS_SQD, 0, BASIC | IBV_QP_AV | REQUESTER | RESPONDER | MIGRATION },
	{ IBV_QPS_SQE, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY },
};

static int attributes_of(enum ibv_qp_type type)
{
	if (type == IBV_QPT_UD)
		return ~(PEER | RESPONDER | REQUESTER | MIGRATION | IBV_QP_ACCESS_FLAGS);
	return type == IBV_QPT_UC ? ~(RESPONDER | REQUESTER | IBV_QP_QKEY) : ~IBV_QP_QKEY;
}

/* Each end of XRC may leave out the other's attributes. */
static int waived_for(enum ibv_qp_type type)
{
	if (type == IBV_QPT_XRC_RECV)
		return REQUESTER & ~IBV_QP_TIMEOUT;
	return type == IBV_QPT_XRC_SEND ? RESPONDER : 0;
}

/* The lowest bit's name, in a sentence that stays valid until this thread's next. */
static const char *about_attribute(int mask, const char *problem)
{
	static const char *const names[32] = {
		"STATE",
		"CUR_STATE",
		"EN_SQD_ASYNC_NOTIFY",
		"ACCESS_FLAGS",
		"PKEY_INDEX",
		"PORT",
		"QKEY",
		"AV",
		"PATH_MTU",
		"TIMEOUT",
		"RETRY_CNT",
		"RNR_RETRY",
		"RQ_PSN",
		"MAX_QP_RD_ATOMIC",
		"ALT_PATH",
		"MIN_RNR_TIMER",
		"SQ_PSN",
		"MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE",
		"CAP",
		"DEST_QPN",
		[25] = "RATE_LIMIT",
	};
	static __thread char sentence[128];

	snprintf(sentence, sizeof(sentence), "IBV_QP_%s %s",
		 names[__builtin_ctz(mask)] ?: "(unknown)", problem);
	return sentence;
}

static const char *check_transition(const struct qp *qp, enum ibv_qp_state to, int mask)
{
	struct transition rule = { 0 };
	bool known = to == IBV_QPS_RESET || to == IBV_QPS_ERR;

	for (size_t i = 0; !known && i < ARRAY_SIZE(transitions); i++) {
		rule = transitions[i];
		known = rule.from == qp->state && rule.to == to;
	}
	if (!known)
		return "the QP cannot go from its present state to qp_state";

	int missing = rule.required & attributes_of(qp->type) & ~waived_for(qp->type) & ~mask;
	int surplus =
		mask & ~((rule.required | rule.optional | IBV_QP_STATE) & attributes_of(qp->type));

	if (missing)
		return about_attribute(missing, "is required for this transition");
	return surplus ? about_attribute(surplus, "is not allowed in this transition") : NULL;
}

static const char *check_values(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
				uint32_t active_mtu)
{
	const struct {
		int attribute;
		bool wrong;
		const char *problem;
	} checks[] = {
		{ IBV_QP_CUR_STATE, attr->cur_qp_state != qp->state, "is not the QP's state" },
		{ IBV_QP_PKEY_INDEX, attr->pkey_index != 0, "must be 0" },
		{ IBV_QP_PORT, attr->port_num != 1, "must be 1" },
		{ IBV_QP_PATH_MTU,
		  attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096 ||
			  mtu_bytes(attr->path_mtu) > active_mtu,
		  "is above the port's active MTU, or no MTU; lower it, or raise the interface's MTU" },
		{ IBV_QP_TIMEOUT, attr->timeout > 31, "is above 31" },
		{ IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer > 31, "is above 31" },
		{ IBV_QP_RETRY_CNT, attr->retry_cnt > 7, "is above 7" },
		{ IBV_QP_RNR_RETRY, attr->rnr_retry > 7, "is above 7" },
		{ IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic > XROCE_MAX_RD_ATOMIC,
		  "is above max_qp_init_rd_atom" },
		{ IBV_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic > XROCE_MAX_RD_ATOMIC,
		  "is above max_qp_rd_atom" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (mask & checks[i].attribute && checks[i].wrong)
			return about_attribute(checks[i].attribute, checks[i].problem);
	return NULL;
}

int qp_check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, int mask,
		    uint32_t active_mtu)
{
	const char *refusal =
		check_transition(qp, mask & IBV_QP_STATE ? attr->qp_state : qp->state, mask)
			?: check_values(qp, attr, mask, active_mtu);

	if (refusal)
		return engine_refuse(qp->engine, EINVAL, refusal);
	if (mask & IBV_QP_ALT_PATH ||
	    (mask & IBV_QP_PATH_MIG_STATE && attr->path_mig_state != IBV_MIG_MIGRATED))
		return engine_refuse(qp->engine, EOPNOTSUPP, "there are no alternate paths");
	return 0;
}

static void copy_attributes(struct ibv_qp_attr *to, const struct ibv_qp_attr *from, int mask)
{
#define COPY(attribute, field) (to->field = mask & IBV_QP_##attribute ? from->field : to->field)
	COPY(ACCESS_FLAGS, qp_access_flags);
	COPY(PORT, port_num);
	COPY(QKEY, qkey);
	COPY(AV, ah_attr);
	COPY(PATH_MTU, path_mtu);
	COPY(TIMEOUT, timeout);
	COPY(RETRY_CNT, retry_cnt);
	COPY(RNR_RETRY, rnr_retry);
	COPY(MAX_QP_RD_ATOMIC, max_rd_atomic);
	COPY(MIN_RNR_TIMER, min_rnr_timer);
	COPY(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	COPY(DEST_QPN, dest_qp_num);
	COPY(SQ_PSN, sq_psn);
#undef COPY
	to->dest_qp_num &= ROCE_QPN_MASK;
}

void qp_set_path(struct qp *qp, const struct xroce_route *route)
{
	const struct ibv_ah_attr *vector = &qp->attr.ah_attr;
	struct path_options options = path_options_of(vector);

	options.source_port =
		path_source_port(options.flow_label, qp_number(qp), qp->attr.dest_qp_num);
	qp->engine->ops->make_path(qp->engine, &qp->path, route, &options);
	_Static_assert(sizeof(qp->path) <= sizeof(qp->stats->path), "the path must fit its place");
	memcpy(qp->stats->path, &qp->path, sizeof(qp->path));
	qp->stats->dest_qpn = qp->attr.dest_qp_num;
	qp->stats->sl = vector->sl;
	qp->stats->sgid_index = vector->grh.sgid_index;
}

static void enter(struct qp *qp, enum ibv_qp_state state, bool notify_drained)
{
	if (state == IBV_QPS_RESET) {
		qp_reset(qp);
	} else if (state == IBV_QPS_ERR) {
		qp_enter_error(qp);
	} else if (state != qp->state) {
		qp_set_state(qp, state);
		qp->attr.sq_draining = state == IBV_QPS_SQD;
		qp->attr.en_sqd_async_notify = notify_drained;
		if (state == IBV_QPS_SQD)
			completer_retire(qp);
		if (state == IBV_QPS_RTS && ring_count(&qp->sq.ring))
			qp_wake_sending(qp);
	}
}

int qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask,
	      const struct qp_surroundings *around)
{
	int error = qp_check_modify(qp, attr, mask, around->mtu);

	if (error)
		return error;
	copy_attributes(&qp->attr, attr, mask);
	if (mask & IBV_QP_AV)
		qp_set_path(qp, around->route);
	if (mask & IBV_QP_PATH_MTU || qp->service == ROCE_UD)
		qp->stats->mtu = qp->mtu =
			qp->service == ROCE_UD ? around->mtu : mtu_bytes(attr->path_mtu);
	/* A whole round of PSNs ahead, so that counting back from it never goes below zero. */
	if (mask & IBV_QP_RQ_PSN) {
		qp->responder.expected = (attr->rq_psn & ROCE_PSN_MASK) + ROCE_PSN_MASK + 1;
		qp->responder.ack_psn = attr->rq_psn - 1;
		responder_publish(qp);
		qp_learn_peers_rnr_retry(qp, RNR_RETRY_FOR_EVER);
	}
	if (mask & IBV_QP_RNR_RETRY && qp->type == IBV_QPT_RC)
		qp_learn_peers_rnr_retry(qp, attr->rnr_retry);
	if (mask & IBV_QP_SQ_PSN)
		requester_start(qp, attr->sq_psn);
	if (mask & IBV_QP_STATE)
		enter(qp, attr->qp_state,
		      mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify);
	return 0;
}

void qp_query(const struct qp *qp, struct ibv_qp_attr *attr)
{
	*attr = qp->attr;
	attr->qp_state = attr->cur_qp_state = qp->state;
	attr->sq_psn = qp->requester.unused & ROCE_PSN_MASK;
	attr->rq_psn = qp->responder.expected & ROCE_PSN_MASK;
	attr->cap = (struct ibv_qp_cap){ qp->sq.max_wr, qp->rq.max_wr, qp->sq.max_sge,
					 qp->rq.max_sge, qp->sq.max_inline };
	if (qp->service == ROCE_UD && qp->mtu)
		attr->path_mtu = mtu_code(qp->mtu);
}
