/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What stands behind the structures that libibverbs hands to programs. */
#pragma once

#include "transport/qp.h"
#include "runtime/adapter.h"
#include "runtime/device.h"
#include "runtime/entry.h"
#include "runtime/event_queue.h"
#include "runtime/faults.h"
#include "verbs/xrc_file.h"

enum object_kind {
	/* In the order in which closing a context destroys them. */
	OBJECT_QP,
	OBJECT_MW,
	OBJECT_SRQ,
	OBJECT_MR,
	OBJECT_AH,
	OBJECT_CQ,
	OBJECT_DM,
	OBJECT_XRCD,
	OBJECT_PD,
	OBJECT_TD,
	OBJECT_KINDS,
};

/* What a process has made on one device, over all its contexts. The device's lock guards it. */
struct inventory {
	struct device device;
	struct list contexts, qps, xrc_domains;
	uint32_t object_counts[OBJECT_KINDS];
	uint32_t next_handle;
	size_t device_memory;
	/* Atomic. The largest enum ibv_mtu that rdma_cm gave out, which a peer may have chosen. */
	uint8_t agreed_mtu;
};

/* An object's unread events of one channel, under that channel's lock. */
struct event_source {
	struct list link;
	void *element;
	uint64_t unread; /* a count of completion events, or the packed types of others */
	uint32_t reported;
};

struct context {
	struct verbs_context verbs;
	struct device *device;
	struct list link;
	struct event_queue *events;
	struct event_source device_events;
	struct list objects[OBJECT_KINDS];
	bool closing;
	/* For the other ways to post. An observer replaces it, as it does the ops. */
	int (*post_requests)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
			     bool all_or_none);
};

/* What every object has. It is guarded by the device's lock. */
struct object {
	struct list link;
	void *ibv;
	enum object_kind kind;
	uint32_t handle;
	uint32_t users; /* other objects; it cannot be destroyed while it has any */
	struct tracked *tracked; /* the observer's */
};

struct verbs_td {
	struct ibv_td ibv;
	struct object object;
	struct lane_session *lane_session; /* NULL until an RC QP is made while one can be had */
};

struct verbs_pd {
	struct ibv_pd ibv;
	struct object object;
	struct ibv_parent_domain_init_attr parent; /* parent.pd is NULL in a plain domain */
};

/* All the handles that name one file share it. */
struct xrc_domain {
	struct list link;
	bool has_file;
	struct xrc_file file;
	uint32_t handles;
};

struct verbs_xrcd {
	struct ibv_xrcd ibv;
	struct object object;
	struct xrc_domain *domain;
};

struct channel {
	struct ibv_comp_channel ibv;
	struct event_queue *events;
};

/* A CQ's or an SRQ's place in its family. It holds for one survey, while the device is arranged. */
struct family_node {
	struct family_node *head; /* towards the one that speaks for the family; NULL in that one */
	const void *thread; /* that polls one of its CQs, or NULL */
	bool stays; /* several threads poll it, or a member cannot move */
	bool leaves;
};

struct verbs_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex extended;
	};
	struct cq cq;
	struct poller poller;
	bool seems_empty; /* atomic; the last poll gave less than it was asked for */
	struct family_node node;
	struct object object;
	struct event_source events, notifications;
	struct notice notice;
	struct ibv_pd *parent_domain;
	bool from_allocator;
	bool is_single_threaded;
	pthread_mutex_t poll_lock; /* unless it is, from ibv_start_poll() to ibv_end_poll() */
	struct completion current;
};

struct verbs_srq {
	struct ibv_srq ibv;
	struct srq srq;
	struct family_node node;
	struct object object;
	struct event_source events;
	struct ibv_xrcd *xrcd;
	bool from_allocator;
};

/* The route that a path was made from. It changes only while the device's lock is held. */
struct followed_route {
	struct route_ends {
		uint8_t sgid[16], dgid[16];
		uint32_t sgid_index;
	} ends;
	uint32_t edition;
	bool exists, local;
	uint8_t shown_sgid_index; /* as the program gave it */
};

struct verbs_ah {
	struct address_handle handle;
	struct object object;
	struct path_options options;
	struct followed_route route;
};

/* An XRC target can be opened many times, and lives until its last handle is destroyed. */
struct shared_qp {
	struct qp qp;
	struct doorbell doorbell;
	struct list link;
	struct list handles; /* changes under the lane's lock too */
	struct followed_route route;
};

struct verbs_qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex extended;
		/* The members that follow wr_abort, which rdma-core 35's headers lack. */
		struct {
			uint8_t known[offsetof(struct ibv_qp_ex, wr_abort) + sizeof(void *)];
			void (*wr_atomic_write)(struct ibv_qp_ex *qp, uint32_t rkey,
						uint64_t address, const void *value);
			void (*wr_flush)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
					 size_t length, uint8_t placement, uint8_t selectivity);
		};
	};
	struct shared_qp *shared;
	struct list in_shared;
	struct object object;
	struct event_source events;
	struct ibv_xrcd *xrcd;
	struct builder *builder; /* for ibv_wr_*() */
	bool from_allocator;
};

#define context_of(ibv_context) container_of(ibv_context, struct context, verbs.context)
#define device_of(ibv_object) (context_of((ibv_object)->context)->device)
#define inventory_of(pointer) container_of(pointer, struct inventory, device)
#define td_of(pointer) container_of(pointer, struct verbs_td, ibv)
#define pd_of(pointer) container_of(pointer, struct verbs_pd, ibv)
#define xrcd_of(pointer) container_of(pointer, struct verbs_xrcd, ibv)
#define cq_of(pointer) container_of(pointer, struct verbs_cq, ibv)
#define srq_of(pointer) container_of(pointer, struct verbs_srq, ibv)
#define qp_of(pointer) container_of(pointer, struct verbs_qp, ibv)

/* For lane_holding() and its kind. */
#define cq_engine(pointer) (&cq_of(pointer)->cq.engine)
#define srq_engine(pointer) (&srq_of(pointer)->srq.queue.engine)
#define qp_engine(pointer) (&qp_of(pointer)->shared->qp.engine)

/* A parent domain protects as the domain that it wraps. */
static inline const void *protection_of(struct ibv_pd *pd)
{
	return pd_of(pd)->parent.pd ?: pd;
}

/* NULL unless it is a parent domain with a thread domain. Takes NULL too. */
static inline struct verbs_td *thread_domain_of(struct ibv_pd *pd)
{
	return pd && pd_of(pd)->parent.td ? td_of(pd_of(pd)->parent.td) : NULL;
}

/* For what the engine refused, with the lane still locked. */
#define explain(lane, error) ((error) ? refuse(error, "%s", (lane)->engine.refusal) : 0)

/* Returns result if a fault rule fails the call. What closes a context makes calls of its own. */
#define FAIL_BY_RULE_IN(ibv, name, result, ...)                            \
	do {                                                               \
		if (unlikely(faults_may_fail(context_of(ibv)->device)) &&  \
		    !context_of(ibv)->closing &&                           \
		    faults_try_call(context_of(ibv)->device, CALL_##name,  \
				    (struct call_subject){ __VA_ARGS__ })) \
			return result;                                     \
	} while (0)
#define FAIL_BY_RULE(ibv, name, result) FAIL_BY_RULE_IN(ibv, name, result, 0)
#define FAIL_BY_RULE_ON_QP(ibv_qp, name, result)                           \
	FAIL_BY_RULE_IN((ibv_qp)->context, name, result, (ibv_qp)->qp_num, \
			qp_of(ibv_qp)->shared->route.ends.dgid)

/* 0, or EIO in a forked child, whose copies of the objects carry no traffic. */
static inline int check_not_inherited(struct ibv_context *context)
{
	if (likely(!context_of(context)->device->inherited))
		return 0;
	return refuse_by(USE_AFTER_FORK, EIO,
			 "the parent process opened this context; open the device again");
}

/* With the device locked. They return 0, or ENOMEM at the limit and EBUSY while it has users. */
int object_add(struct ibv_context *context, struct object *object, enum object_kind kind,
	       void *ibv);
int object_remove(struct ibv_context *context, struct object *object);

/* Zeroed memory for an object, from a parent domain's allocator if pd has one. pd may be NULL. */
void *domain_allocate(struct ibv_pd *pd, size_t size, enum object_kind kind, bool *from_allocator);
void domain_free(struct ibv_pd *pd, void *memory, enum object_kind kind, bool from_allocator);

/* Each file fills in its part of the tables that <infiniband/verbs.h> calls through. */
void query_set_ops(struct verbs_context *verbs);
void domain_set_ops(struct verbs_context *verbs);
void mr_set_ops(struct verbs_context *verbs);
void mw_set_ops(struct verbs_context *verbs);
void cq_set_ops(struct verbs_context *verbs);
void srq_set_ops(struct verbs_context *verbs);
void qp_set_ops(struct verbs_context *verbs);
void post_set_ops(struct verbs_context *verbs);

/* Returns 0, EOPNOTSUPP or ENOMEM. The builder is freed with free(). */
int builder_create(struct verbs_qp *qp, uint64_t send_ops_flags);
void multicast_detach_all(struct ibv_qp *qp);
/*
 * Whether the QP with this number has completions in a CQ that the program last found empty.
 * takes_in: the packets that wait in the link count too.
 */
bool qp_has_missed_completions(struct device *device, uint32_t qpn, bool takes_in);
