/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Keeps a peer's disconnect behind the completions that came before it.
 *
 * Many programs poll their CQ, find it empty, read their CM events, and destroy the QP at a
 * disconnect, which removes its completions. On an adapter the last ACK comes within microseconds
 * and the disconnect much later, so a poll falls in between. Here the ACK needs the peer's CPU, and
 * both often come while the program has lost its own between those two steps.
 */
#include "rdmacm/private.h"

#include "verbs/objects.h"

/* For a program that polls no more. It outlasts a cgroup's usual period of throttling. */
#define LONGEST_DEFERRAL (200 * MILLISECOND)

/* Oldest first. */
static struct list deferred = { &deferred, &deferred };

void cma_forget_deferred_disconnects(void)
{
	list_init(&deferred);
}

/* By its number, since the program may have made the QP itself, or destroyed id->qp. */
static bool is_too_early(const struct cma_id *id, bool takes_in)
{
	return qp_has_missed_completions(id->device->context->device, id->identity.local_qpn,
					 takes_in);
}

bool cma_defer_disconnect(struct cma_id *id)
{
	if (id->synchronous || (id->state != CMA_CONNECTED && id->state != CMA_ACCEPTING) ||
	    !is_too_early(id, true))
		return false;
	id->state = CMA_DISCONNECTED;
	id->disconnect_unseen = true;
	id->deferred_until = clock_now() + LONGEST_DEFERRAL;
	list_append(&deferred, &id->waiting);
	cma_wake();
	return true;
}

void cma_release_disconnect(struct cma_id *id)
{
	if (!id->disconnect_unseen || list_empty(&id->waiting))
		return;
	list_remove(&id->waiting);
	id->disconnect_unseen = !cma_post(id, RDMA_CM_EVENT_DISCONNECTED, 0);
}

uint64_t cma_poll_deferred_disconnects(uint64_t now)
{
	list_for_each(struct cma_id, id, &deferred, waiting)
		if (now >= id->deferred_until || !is_too_early(id, false))
			cma_release_disconnect(id);
	return list_empty(&deferred)
		       ? NEVER
		       : list_first(&deferred, struct cma_id, waiting)->deferred_until;
}
