/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the verbs layer would do for the fabric's engines. */
#include "fabric.h"

struct owned {
	struct list link;
	void (*release)(struct host *host, void *object);
	uint64_t object[];
};

struct mapped_region {
	struct region region;
	struct ibv_mr mr;
};

struct counted_qp {
	struct qp qp;
	struct xroce_qp_stats stats;
};

const struct ibv_qp_attr usual_attributes = {
	.path_mtu = IBV_MTU_1024,
	.qkey = TEST_QKEY,
	.qp_access_flags = REMOTE_RIGHTS | IBV_ACCESS_FLUSH_GLOBAL,
	.max_rd_atomic = 16,
	.max_dest_rd_atomic = 16,
	.min_rnr_timer = 12,
	.port_num = 1,
	.timeout = 14,
	.retry_cnt = 7,
	.rnr_retry = 7,
};

static void *own(struct host *host, size_t size, void (*release)(struct host *, void *))
{
	struct owned *owned = calloc(1, sizeof(*owned) + size);

	require(owned);
	owned->release = release;
	list_append(host->objects.next, &owned->link);
	return owned->object;
}

void host_free(struct host *host)
{
	host->room = 0;
	list_for_each(struct owned, owned, &host->objects, link) {
		if (owned->release)
			owned->release(host, owned->object);
		free(owned);
	}
	require(!host->engine.in_flight && engine_deadline(&host->engine) == NEVER);
	engine_free(&host->engine);
	table_free(&host->keys);
}

void *host_allocate(struct host *host, size_t size)
{
	return own(host, size, NULL);
}

struct region *host_add_region(struct host *host, void *start, size_t length, uint32_t access)
{
	struct mapped_region *mapped = host_allocate(host, sizeof(*mapped));
	struct key *key = &mapped->region.key;

	*key = (struct key){ .valid = true, .access = access, .domain = host, .length = length };
	key->iova = key->start = (uintptr_t)start;
	require(!key_add(&host->engine, key));
	mapped->mr.lkey = key->value;
	return &mapped->region;
}

struct window *host_add_window(struct host *host, enum ibv_mw_type type)
{
	struct window *window = host_allocate(host, sizeof(*window));

	window->key = (struct key){ .is_window = true, .domain = host };
	require(!key_add(&host->engine, &window->key));
	window->ibv = (struct ibv_mw){ .rkey = window->key.value, .type = type };
	return window;
}

static void release_cq(struct host *host __attribute__((unused)), void *cq)
{
	cq_free(cq);
}

struct cq *host_add_cq(struct host *host, int capacity)
{
	struct cq *cq = own(host, sizeof(*cq), release_cq);

	require(!cq_init(cq, &host->engine, capacity));
	return cq;
}

static void release_srq(struct host *host __attribute__((unused)), void *srq)
{
	srq_free(srq);
}

struct srq *host_add_srq(struct host *host, uint32_t depth, struct cq *cq)
{
	struct srq *srq = own(host, sizeof(*srq), release_srq);

	require(!srq_init(srq, &host->engine, host, &(struct ibv_srq_attr){ depth, TEST_SGES, 0 }));
	require(!cq || !srq_join_xrc(srq, host, cq));
	return srq;
}

static void release_qp(struct host *host __attribute__((unused)), void *qp)
{
	qp_free(qp);
}

struct qp *host_add_qp(struct host *host, enum ibv_qp_type type, uint32_t depth, struct cq *send_cq,
		       struct cq *recv_cq, struct srq *srq)
{
	struct counted_qp *counted = own(host, sizeof(*counted), release_qp);
	struct qp_config config = {
		.type = type,
		.qpn = ++host->last_qpn,
		.domain = host,
		.send_cq = send_cq,
		.recv_cq = recv_cq,
		.srq = type == IBV_QPT_XRC_RECV ? NULL : srq,
		.cap = { depth, depth, TEST_SGES, TEST_SGES, TEST_INLINE },
		.stats = &counted->stats,
	};

	require(!qp_init(&counted->qp, &host->engine, &config));
	return &counted->qp;
}

int required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	bool responds = type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV;
	bool requests = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
	bool connected = type != IBV_QPT_UD;

	if (state == IBV_QPS_INIT)
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
	if (state == IBV_QPS_RTR)
		return IBV_QP_STATE |
		       connected * (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
		       responds * (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	return IBV_QP_STATE | IBV_QP_SQ_PSN | (requests || responds) * IBV_QP_TIMEOUT |
	       requests * (IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

int change_qp(struct qp *qp, enum ibv_qp_state state, const struct ibv_qp_attr *attr, int mask)
{
	const struct host *host = container_of(qp->engine, struct host, engine);
	struct ibv_qp_attr changed = *attr;

	changed.qp_state = state;
	memcpy(changed.ah_attr.grh.dgid.raw, host->route.dgid, sizeof(host->route.dgid));
	return qp_modify(qp, &changed, mask,
			 &(struct qp_surroundings){ XROCE_MAX_MTU, &host->route });
}

void raise_qp(struct qp *qp, enum ibv_qp_state state, const struct ibv_qp_attr *attr)
{
	for (enum ibv_qp_state next = qp->state + 1; next <= state; next++)
		require(!change_qp(qp, next, attr, required_mask(qp->type, next)));
}

int post_request(struct qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad_wr;

	return send_queue_post(qp, wr, &bad_wr, false);
}

int post_buffers(struct qp *qp, struct srq *srq, uint64_t wr_id, struct ibv_sge *sges, int count)
{
	struct ibv_recv_wr *bad_wr, wr = { .wr_id = wr_id, .sg_list = sges, .num_sge = count };

	return srq ? recv_queue_post(&srq->queue, &wr, &bad_wr) : qp_post_recv(qp, &wr, &bad_wr);
}

struct ibv_send_wr bind_request(struct window *window, struct region *region, void *start,
				size_t length, uint32_t access)
{
	struct ibv_mr *mr = &container_of(region, struct mapped_region, region)->mr;

	window->ibv.rkey = ibv_inc_rkey(window->ibv.rkey);
	return (struct ibv_send_wr){
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { &window->ibv,
			     window->ibv.rkey,
			     { mr, (uintptr_t)start, length, access } },
	};
}
