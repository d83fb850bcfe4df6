/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "check/buffers.h"

#include "base/user_memory.h"
#include "check/poison.h"
#include "check/timing.h"
#include "runtime/adapter.h"
#include "wire/crc32.h"

enum {
	/* Of the three checksums of one request, in nanoseconds. */
	CHECKSUMS_COST = 200,
	CHECKSUMS_BYTES_PER_NS = 4,
	LONGEST_FLAG = 8
};

void *locate(struct engine *engine, const struct ibv_sge *sge, uint32_t rights)
{
	const struct region *region = region_find(engine, sge->lkey);
	uintptr_t start;

	return region && !(rights & ~region->key.access) && !watch_needs_check(region->watch) &&
			       region_locate(region, sge->addr, sge->length, &start)
		       ? (void *)start
		       : NULL;
}

struct summing {
	struct iovec piece;
	uint32_t checksum;
};

static void add_piece(void *context)
{
	struct summing *summing = context;

	summing->checksum =
		crc32_add(summing->checksum, summing->piece.iov_base, summing->piece.iov_len);
}

/* Returns whether it differs from the last. Memory that cannot be read is another rule's. */
static bool renew_checksum(const struct queue *queue, struct request *request)
{
	struct summing summing = { 0 };
	uint32_t before = request->checksum;

	for (uint32_t i = 0; request->has_checksum && i < request->sge_count; i++) {
		summing.piece = (struct iovec){ locate(*queue->engine, &request->sges[i], 0),
						request->sges[i].length };
		request->has_checksum = summing.piece.iov_base &&
					user_memory_try(add_piece, &summing, &summing.piece, 1);
	}
	request->checksum = summing.checksum;
	return request->has_checksum && request->checksum != before;
}

/* A new send, as it is compared with each live request. */
struct comparison {
	struct queue *queue;
	uint32_t index;
	const struct request *request;
	bool meets_incoming;
	bool follows_own_data;
	struct queue *overtaken_queue;
	const struct request *overtaken;
};

static bool share_bytes(const struct queue *queue, const struct request *request,
			const struct queue *other_queue, const struct request *other)
{
	for (const struct ibv_sge *sge = request->sges; sge < request->sges + request->sge_count;
	     sge++)
		for (const struct ibv_sge *its = other->sges; its < other->sges + other->sge_count;
		     its++) {
			if (!ranges_overlap(sge->addr, sge->length, its->addr, its->length))
				continue;

			void *bytes = locate(*queue->engine, sge, 0),
			     *its_bytes = locate(*other_queue->engine, its, 0);

			if (bytes && its_bytes &&
			    ranges_overlap((uintptr_t)bytes, sge->length, (uintptr_t)its_bytes,
					   its->length))
				return true;
		}
	return false;
}

static bool is_write(const struct request *request)
{
	return operations[request->opcode].completion == IBV_WC_RDMA_WRITE;
}

static bool is_atomic(const struct request *request)
{
	return operations[request->opcode].fetches && request->opcode != IBV_WR_RDMA_READ;
}

static bool has_fence_after(const struct queue *queue, uint32_t index, uint32_t last)
{
	while (index++ != last)
		if (request_at(queue, index)->flags & IBV_SEND_FENCE)
			return true;
	return false;
}

static void check_fence(const struct comparison *new, uint32_t index, bool gathers_its_bytes)
{
	const struct request *request = new->request, *earlier = request_at(new->queue, index);
	bool changes_its_source = earlier->opcode == IBV_WR_RDMA_READ &&
				  (is_write(request) || is_atomic(request)) &&
				  request->rkey == earlier->rkey &&
				  ranges_overlap(request->remote_address, request->length,
						 earlier->remote_address, earlier->length);

	if ((gathers_its_bytes || changes_its_source) &&
	    !has_fence_after(new->queue, index, new->index))
		report(FINDING(MISSING_FENCE, !device_has_finished(new->queue, index),
			       posted_at(request), { "earlier one posted at", earlier->posted },
			       made_at(new->queue->owner)),
		       "A %s lacks IBV_SEND_FENCE, and %s an earlier %s %s.\n"
		       "An adapter does not wait for that, so %s.",
		       describe(new->queue, request).text,
		       gathers_its_bytes ? "sends the bytes that" : "changes the peer's bytes that",
		       describe(new->queue, earlier).text, gathers_its_bytes ? "fills" : "reads",
		       gathers_its_bytes ? "it may send the old bytes"
					 : "the READ may return the new bytes");
}

static void note_unfinished_write(struct comparison *new, struct queue *queue,
				  const struct request *write)
{
	const union ibv_gid *peer = &new->queue->qp->attr.ah_attr.grh.dgid;

	if (queue == new->queue) {
		new->follows_own_data = true;
	} else if (pthread_equal(write->thread, new->request->thread) &&
		   queue->qp->domain == new->queue->qp->domain &&
		   !memcmp(&queue->qp->attr.ah_attr.grh.dgid, peer, sizeof(*peer))) {
		new->overtaken_queue = queue;
		new->overtaken = write;
	}
}

static bool is_flag(const struct request *request)
{
	return !operations[request->opcode].local &&
	       (is_atomic(request) || !request->length ||
		(is_write(request) && request->length <= LONGEST_FLAG));
}

static void compare(struct queue *queue, uint32_t index, void *context)
{
	struct comparison *new = context;
	const struct request *other = request_at(queue, index);

	if (other == new->request)
		return;
	/* The program may know that by other means than the completion, or have been lucky. */
	if (queue->is_for_sends && device_has_finished(queue, index) &&
	    !(queue == new->queue &&fetches(queue, other) && other->flags &IBV_SEND_SIGNALED))
		return;
	if (queue->is_for_sends && !fetches(queue, other)) {
		if (is_write(other) && !is_flag(other) && is_flag(new->request))
			note_unfinished_write(new, queue, other);
		return;
	}

	bool gathers_its_bytes = !fetches(new->queue, new->request) &&
				 share_bytes(new->queue, new->request, queue, other);

	new->meets_incoming |= gathers_its_bytes;
	if (queue == new->queue)
		check_fence(new, index, gathers_its_bytes);
	else if (gathers_its_bytes)
		report(FINDING(BUFFER_NOT_READY, queue->is_for_sends, posted_at(new->request),
			       { "other one posted at", other->posted }),
		       "A %s sends bytes that a %s may still fill.\n"
		       "An adapter may send the old bytes, the new ones, or some of each.",
		       describe(new->queue, new->request).text, describe(queue, other).text);
}

/* Returns whether a READ or a receive may change its bytes. */
static bool compare_with_others(struct queue *queue, uint32_t index)
{
	struct comparison new = { queue, index, .request = request_at(queue, index) };

	HOLD_CHECKER_LOCK();
	/* Another lane's request can be named only while that lane is locked. */
	if (requests_search(lane_holding(queue->engine), EXPENSE_SEARCHES, compare, &new) &&
	    new.overtaken && !new.follows_own_data &&*new.overtaken_queue->engine == *queue->engine)
		report(A_NOTE(ORDER_ACROSS_QPS, posted_at(new.request),
			      { "data posted at", new.overtaken->posted }),
		       "A %s looks like a flag, and follows an unfinished %s.\n"
		       "An adapter keeps no order between QPs, so the peer may see the flag before the data.",
		       describe(queue, new.request).text,
		       describe(new.overtaken_queue, new.overtaken).text);
	return new.meets_incoming;
}

static void find_incoming(struct queue *queue, uint32_t index, void *context)
{
	struct comparison *sent = context;
	const struct request *other = request_at(queue, index);

	sent->meets_incoming |= (!queue->is_for_sends || fetches(queue, other)) &&
				share_bytes(sent->queue, sent->request, queue, other);
}

/* What arrives in the same buffer is another rule's. */
static bool program_has_changed(struct queue *queue, uint32_t index)
{
	struct request *request = request_at(queue, index);
	struct comparison sent = { queue, index, .request = request };

	return request->has_checksum && renew_checksum(queue, request) &&
	       requests_search(lane_holding(queue->engine), EXPENSE_CHECKSUMS, find_incoming,
			       &sent) &&
	       !sent.meets_incoming;
}

void buffers_read(struct queue *queue, uint32_t index)
{
	struct request *request = request_at(queue, index);

	/* The fence has waited for the READs, and what follows may use their bytes. */
	if (request->flags & IBV_SEND_FENCE)
		poison_lift_queue(queue);
	if (program_has_changed(queue, index))
		report(AN_ERROR(BUFFER_CHANGED, posted_at(request), made_at(queue->owner)),
		       "The buffer of a %s, %llu bytes at %#llx, was changed or freed after the post.\n"
		       "An adapter reads it at any time until the completion, so the peer may get the new bytes.",
		       describe(queue, request).text, (unsigned long long)request->length,
		       (unsigned long long)request->sges->addr);
}

void buffers_returned(struct queue *queue, uint32_t index)
{
	struct request *request = request_at(queue, index);

	if (program_has_changed(queue, index))
		report(A_NOTE(BUFFER_REUSED, posted_at(request), made_at(queue->owner)),
		       "The buffer of a %s, %llu bytes at %#llx, was changed before its completion was polled.\n"
		       "That is harmless only if the peer had it all: an adapter reads it again to resend.",
		       describe(queue, request).text, (unsigned long long)request->length,
		       (unsigned long long)request->sges->addr);
}

void buffers_posted(struct queue *queue, uint32_t index)
{
	struct request *request = request_at(queue, index);
	uint64_t now = (*queue->engine)->now;

	for (uint32_t i = 0; has_poison() && i < request->sge_count; i++)
		poison_lift_range((uintptr_t)locate(*queue->engine, &request->sges[i], 0),
				  request->sges[i].length);
	if (!queue->is_for_sends || device_has_finished(queue, index))
		return;
	if (request->opcode == IBV_WR_RDMA_READ) {
		if (request->sge_count)
			poison_buffer(queue, index, request->sges, request->posted);
		return;
	}
	if (can_afford(EXPENSE_SEARCHES, now) && compare_with_others(queue, index))
		return;
	/* After a fence, a READ may rightly change the bytes. */
	if (!request->sge_count || queue->fetches || !can_afford(EXPENSE_CHECKSUMS, now))
		return;
	spend(EXPENSE_CHECKSUMS,
	      CHECKSUMS_COST + (int64_t)request->length / CHECKSUMS_BYTES_PER_NS);
	request->has_checksum = true;
	renew_checksum(queue, request);
}

struct destruction {
	const struct tracked *object;
	bool meets_unsent;
};

static bool uses_key(const struct request *request, uint32_t lkey)
{
	for (uint32_t i = 0; i < request->sge_count; i++)
		if (request->sges[i].lkey == lkey && request->sges[i].length)
			return true;
	return false;
}

/* The program may know from a reply that an unsignalled request is done. */
static bool is_awaited(const struct queue *queue, uint32_t index)
{
	return queue->qp->state != IBV_QPS_ERR &&
	       request_at(queue, index)->flags & IBV_SEND_SIGNALED;
}

static bool device_needs_buffer(const struct queue *queue, uint32_t index)
{
	const struct send_wqe *wqe = ring_at(&queue->qp->sq.ring, index);

	return !device_has_finished(queue, index) &&
	       (!device_has_started(queue, index) || operations[wqe->opcode].fetches ||
		wqe_end(wqe) > queue->qp->requester.unused);
}

/* Receives are left posted by most programs, and count only when a message meets one. */
static void check_region_user(struct queue *queue, uint32_t index, void *context)
{
	struct destruction *destruction = context;
	const struct request *request = request_at(queue, index);

	if (!uses_key(request, destruction->object->number))
		return;

	bool is_needed = device_needs_buffer(queue, index);

	destruction->meets_unsent |= is_needed;
	if (is_needed || is_awaited(queue, index))
		report(FINDING(BUFFER_DEREGISTERED, is_needed, HERE("deregistered at"),
			       posted_at(request), made_at(destruction->object)),
		       "A %s uses %s, and %s.\n"
		       "An adapter that still needs the buffer fails the request with LOC_PROT_ERR, and the QP with it.",
		       describe(queue, request).text, tracked_name(destruction->object).text,
		       is_needed ? "has not finished" : "its completion has not been polled");
}

void check_deregistration(struct ibv_mr *mr)
{
	struct destruction destruction = { .object = tracked_find(TYPE_MR, mr) };

	if (!destruction.object || !is_checking)
		return;
	poison_lift_range((uintptr_t)mr->addr, mr->length);
	sends_visit(device_of(mr), check_region_user, &destruction);
	/* The mistake is known now, and the program should get as far as it does on most days. */
	if (destruction.meets_unsent)
		clock_sleep(2 * LONGEST_DELAY);
}

static void check_ah_user(struct queue *queue, uint32_t index, void *context)
{
	const struct tracked *ah = context;
	const struct request *request = request_at(queue, index);

	if (request->ah == ah->handle &&
	    (!device_has_finished(queue, index) || is_awaited(queue, index)))
		report(FINDING(AH_DESTROYED, adapter->reads_ah_late, HERE("destroyed at"),
			       posted_at(request), made_at(ah)),
		       "A %s uses the address handle, and its completion has not been polled.\n"
		       "%s reads the handle only when it sends, and would lose the datagram.",
		       describe(queue, request).text,
		       adapter->reads_ah_late ? adapter->title : "Many an adapter");
}

void check_ah_destruction(struct ibv_ah *ah)
{
	struct tracked *tracked = tracked_find(TYPE_AH, ah);

	if (tracked && is_checking)
		sends_visit(device_of(ah), check_ah_user, tracked);
}
