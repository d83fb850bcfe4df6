/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion queues. */
#pragma once

#include "transport/engine.h"

/* One work queue's completions in a CQ, chained so that a purge visits no others. */
struct cq_source {
	uint32_t unpolled;
	uint32_t newest;
};

struct completion {
	struct ibv_wc wc;
	uint64_t time;
	struct cq_source *source;
	uint32_t previous; /* of the same source */
	bool purged;
};

enum cq_arming {
	CQ_UNARMED,
	CQ_ARMED_SOLICITED,
	CQ_ARMED
};

struct cq {
	struct engine *engine;
	struct completion *entries;
	uint32_t capacity, first;
	uint32_t count, gaps; /* gaps are purged entries that still take a place */
	bool overrun;
	bool ignore_overrun;
	enum cq_arming arming;
	/* It holds completions that came, or that a poll left behind, after its last event. */
	bool unannounced;
	bool unannounced_solicited; /* a solicited one came, and it has not been empty since */
};

/* Both return 0, EINVAL or ENOMEM. */
int cq_init(struct cq *cq, struct engine *engine, int capacity);
int cq_resize(struct cq *cq, int capacity);
void cq_free(struct cq *cq);

/* As at an overrun: it takes no more completions, and polls fail once it is empty. */
void cq_fail(struct cq *cq);

/* False if the completion was lost to an overrun. source may be NULL. */
bool cq_push(struct cq *cq, const struct ibv_wc *wc, bool solicited, struct cq_source *source);

/*
 * Asks for one event. Unannounced completions raise it at once, as on Mellanox adapters: UCX sleeps
 * after arming, with no poll in between.
 */
void cq_arm(struct cq *cq, enum cq_arming arming);

/* The oldest completion, valid until the next push, or NULL. */
const struct completion *cq_pop(struct cq *cq);

/* Removes the completions of a QP that is reset or destroyed, as adapters do. */
void cq_purge(struct cq *cq, struct cq_source *source);

/* The one call that needs no serializing, so that a poll need not wait for a lock in vain. */
static inline bool cq_has_news(const struct cq *cq)
{
	return __atomic_load_n(&cq->count, __ATOMIC_RELAXED) ||
	       __atomic_load_n(&cq->overrun, __ATOMIC_RELAXED);
}
