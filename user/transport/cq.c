/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "transport/cq.h"

#include <stdlib.h>

static struct completion *entry_at(const struct cq *cq, uint32_t position)
{
	position += cq->first;
	return &cq->entries[position < cq->capacity ? position : position - cq->capacity];
}

static void chain(struct completion *entries, struct completion *entry)
{
	if (!entry->source)
		return;
	entry->previous = entry->source->newest;
	entry->source->newest = entry - entries;
}

/* Moves the completions, without the gaps, to a ring that may be the same one. */
static void pack_into(struct cq *cq, struct completion *entries, uint32_t capacity, uint32_t first)
{
	for (uint32_t from = 0, kept = 0; kept < cq->count; from++) {
		if (entry_at(cq, from)->purged)
			continue;

		struct completion *entry = &entries[(first + kept++) % capacity];

		*entry = *entry_at(cq, from);
		chain(entries, entry);
	}
	cq->entries = entries;
	cq->capacity = capacity;
	cq->first = first;
	cq->gaps = 0;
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

	struct completion *old = cq->entries, *entries = reallocarray(NULL, capacity, sizeof(*old));

	if (!entries)
		return engine_refuse(cq->engine, ENOMEM, "no memory for the CQ");
	pack_into(cq, entries, capacity, 0);
	free(old);
	return 0;
}

void cq_free(struct cq *cq)
{
	free(cq->entries);
}

static void announce(struct cq *cq)
{
	if ((cq->arming == CQ_ARMED && cq->unannounced) ||
	    (cq->arming == CQ_ARMED_SOLICITED && cq->unannounced_solicited)) {
		cq->arming = CQ_UNARMED;
		cq->unannounced = cq->unannounced_solicited = false;
		cq->engine->ops->cq_notify(cq);
	}
}

void cq_arm(struct cq *cq, enum cq_arming arming)
{
	cq->arming = MAX(cq->arming, arming);
	announce(cq);
}

void cq_fail(struct cq *cq)
{
	if (!__atomic_exchange_n(&cq->overrun, true, __ATOMIC_RELAXED))
		cq->engine->ops->cq_overrun(cq);
}

bool cq_push(struct cq *cq, const struct ibv_wc *wc, bool solicited, struct cq_source *source)
{
	if (unlikely(cq->overrun))
		return false;
	if (unlikely(cq->count == cq->capacity)) {
		if (!cq->ignore_overrun) {
			cq_fail(cq);
			return false;
		}
		cq_pop(cq);
	}
	if (unlikely(cq->count + cq->gaps == cq->capacity))
		pack_into(cq, cq->entries, cq->capacity, cq->first);

	struct completion *entry = entry_at(cq, cq->count + cq->gaps);

	*entry = (struct completion){ .wc = *wc, .time = cq->engine->now, .source = source };
	chain(cq->entries, entry);
	__atomic_store_n(&cq->count, cq->count + 1, __ATOMIC_RELAXED);
	cq->engine->completions++;
	if (source)
		source->unpolled++;

	cq->unannounced = true;
	cq->unannounced_solicited |= solicited || wc->status;
	announce(cq);
	return true;
}

static void count_out(struct cq *cq, uint32_t completions)
{
	__atomic_store_n(&cq->count, cq->count - completions, __ATOMIC_RELAXED);
	cq->unannounced = cq->count;
	if (cq->count)
		return;
	cq->unannounced_solicited = false;
	/* Starting over when empty keeps a large queue to the few entries that are in the cache. */
	cq->first = cq->gaps = 0;
}

const struct completion *cq_pop(struct cq *cq)
{
	const struct completion *oldest;

	if (!cq->count)
		return NULL;
	do {
		oldest = entry_at(cq, 0);
		cq->first = entry_at(cq, 1) - cq->entries;
		cq->gaps -= oldest->purged;
	} while (unlikely(oldest->purged));

	count_out(cq, 1);
	if (oldest->source)
		oldest->source->unpolled--;
	return oldest;
}

void cq_purge(struct cq *cq, struct cq_source *source)
{
	if (!source->unpolled)
		return;
	for (uint32_t i = 0, index = source->newest; i < source->unpolled; i++) {
		cq->entries[index].purged = true;
		index = cq->entries[index].previous;
	}
	cq->gaps += source->unpolled;
	count_out(cq, source->unpolled);
	source->unpolled = 0;
}
