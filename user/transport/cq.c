/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/cq.h"

#include <stdlib.h>

static struct completion *entry_at(const struct cq *cq, uint32_t position)
{
	position += cq->first;
	return &cq->entries[position < cq->capacity ? position : position - cq->capacity];
}

int cq_init(struct cq *cq, struct engine *engine, int capacity)
{
	*cq = (struct cq){ .engine = engine };
	return cq_resize(cq, capacity);
}

int cq_resize(struct cq *cq, int capacity)
{
	if (capacity < 1 || capacity > XROCE_MAX_CQE)
		return engine_refuse(cq->engine, EINVAL, "cqe is not between 1 and max_cqe");
	if ((uint32_t)capacity < cq->count)
		return engine_refuse(cq->engine, EINVAL, "the CQ holds more completions than cqe");

	struct completion *entries = reallocarray(NULL, capacity, sizeof(*entries));

	if (!entries)
		return engine_refuse(cq->engine, ENOMEM, "no memory for the CQ");
	for (uint32_t i = 0; i < cq->count; i++)
		entries[i] = *entry_at(cq, i);
	free(cq->entries);
	cq->entries = entries;
	cq->capacity = capacity;
	cq->first = 0;
	return 0;
}

void cq_free(struct cq *cq)
{
	free(cq->entries);
}

bool cq_push(struct cq *cq, const struct ibv_wc *wc, bool solicited, uint32_t *unpolled)
{
	if (unlikely(cq->overrun))
		return false;
	if (unlikely(cq->count == cq->capacity)) {
		if (!cq->ignore_overrun) {
			__atomic_store_n(&cq->overrun, true, __ATOMIC_RELAXED);
			cq->engine->ops->cq_overrun(cq);
			return false;
		}
		cq_pop(cq);
	}
	*entry_at(cq, cq->count) = (struct completion){ *wc, cq->engine->now, unpolled };
	__atomic_store_n(&cq->count, cq->count + 1, __ATOMIC_RELAXED);
	cq->engine->completions++;
	if (unpolled)
		++*unpolled;

	if (cq->arming == CQ_ARMED ||
	    (cq->arming == CQ_ARMED_SOLICITED && (solicited || wc->status))) {
		cq->arming = CQ_UNARMED;
		cq->engine->ops->cq_notify(cq);
	}
	return true;
}

const struct completion *cq_pop(struct cq *cq)
{
	if (!cq->count)
		return NULL;

	const struct completion *oldest = entry_at(cq, 0);

	/* Starting over when empty keeps a large queue to the few entries that are in the cache. */
	cq->first = cq->count == 1 ? 0 : entry_at(cq, 1) - cq->entries;
	__atomic_store_n(&cq->count, cq->count - 1, __ATOMIC_RELAXED);
	if (oldest->unpolled)
		--*oldest->unpolled;
	return oldest;
}

void cq_purge(struct cq *cq, uint32_t qpn)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < cq->count; i++) {
		const struct completion *completion = entry_at(cq, i);

		if (completion->wc.qp_num != qpn)
			*entry_at(cq, kept++) = *completion;
		else if (completion->unpolled)
			--*completion->unpolled;
	}
	__atomic_store_n(&cq->count, kept, __ATOMIC_RELAXED);
}
