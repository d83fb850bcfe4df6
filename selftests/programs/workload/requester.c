/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Posts an end's rounds, and checks their completions and what they fetch. */
#include <string.h>

#include "worker.h"

#define FIRST_REPEAT (10 * MILLISECOND)

static uint64_t enqueue(struct end *end, struct posted posted)
{
	struct requester *requester = &end->requester;

	requester->queue[requester->posted % ARRAY_SIZE(requester->queue)] = posted;
	end->ours->outstanding++;
	return requester->posted++;
}

void requester_post_local(struct end *end, enum operation operation, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	wr->wr_id = enqueue(end, (struct posted){ operation, true, NULL });
	wr->opcode = operations[operation].opcode;
	wr->send_flags = IBV_SEND_SIGNALED;
	done(ibv_post_send(end->qp, wr, &bad));
}

/* Where the first `cut` bytes of the message lie. The rest begin at request->local. */
static uint32_t head_of(const struct request *request)
{
	return request->local + request->length - request->cut;
}

static void address_request(const struct end *end, const struct request *request,
			    struct ibv_send_wr *wr)
{
	const struct notice *theirs = end->theirs;

	wr->qp_type.xrc.remote_srqn = theirs->srqn;
	if (request->operation == SEND_INVALIDATE)
		wr->invalidate_rkey = theirs->rkey;
	else
		wr->imm_data = request->immediate;

	if (end->plan->service == UD) {
		wr->wr.ud.ah = end->ah;
		wr->wr.ud.remote_qpn = theirs->qpn;
		wr->wr.ud.remote_qkey = end->plan->number;
	} else if (operations[request->operation].fetches_word) {
		wr->wr.atomic.remote_addr = theirs->address;
		wr->wr.atomic.rkey = theirs->rkey;
		wr->wr.atomic.compare_add = request->operand;
		wr->wr.atomic.swap = request->swap;
	} else {
		wr->wr.rdma.remote_addr = theirs->address + request->remote;
		wr->wr.rdma.rkey = theirs->rkey;
	}
}

static void build(struct end *end, const struct request *request, struct ibv_send_wr *wr,
		  struct ibv_sge pieces[2])
{
	const struct operation_info *info = &operations[request->operation];
	const struct region *region = &end->requester.region;
	uint8_t *head = region->bytes + head_of(request), *rest = region->bytes + request->local;
	uint32_t rest_length = request->length - request->cut;

	*wr = (struct ibv_send_wr){
		.sg_list = pieces,
		.opcode = info->opcode,
		.send_flags = request->flags,
	};
	address_request(end, request, wr);
	if (request->cut)
		pieces[wr->num_sge++] =
			(struct ibv_sge){ (uintptr_t)head, request->cut, region->mr->lkey };
	if (rest_length)
		pieces[wr->num_sge++] =
			(struct ibv_sge){ (uintptr_t)rest, rest_length, region->mr->lkey };
	if (info->sends || info->writes) {
		memcpy(head, request->data, request->cut);
		memcpy(rest, request->data + request->cut, rest_length);
	}
}

static bool needs_wr_interface(const struct request *request)
{
	return request->operation == ATOMIC_WRITE || request->operation == FLUSH;
}

static void post_by_wr_interface(struct end *end, const struct request *request,
				 const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	/* ibv_wr_flush() calls the next member, which rdma-core 44 does not declare. */
	void (**wr_flush)(struct ibv_qp_ex *, uint32_t, uint64_t, size_t, uint8_t, uint8_t) =
		(void *)(&qp->wr_atomic_write + 1);

	ibv_wr_start(qp);
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	if (request->operation == FLUSH)
		(*wr_flush)(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, request->length,
			    IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE);
	else
		ibv_wr_atomic_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, &request->swap);
	if (end->plan->service == XRC)
		ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
	done(ibv_wr_complete(qp));
}

/* Posts the round's requests from `first` on, in lists of random length. */
static void post_from(struct end *end, unsigned int first, bool counted)
{
	struct requester *requester = &end->requester;
	const struct round *round = &requester->round;
	struct ibv_send_wr wrs[MAX_REQUESTS], *list = &wrs[first], *bad;
	struct ibv_sge pieces[MAX_REQUESTS][2];

	for (unsigned int i = first; i < round->count; i++) {
		const struct request *request = &round->requests[i];

		build(end, request, &wrs[i], pieces[i]);
		wrs[i].wr_id = enqueue(end, (struct posted){ request->operation,
							     request->flags & IBV_SEND_SIGNALED,
							     counted ? request : NULL });
		if (needs_wr_interface(request)) {
			post_by_wr_interface(end, request, &wrs[i]);
		} else if (i + 1 == round->count || needs_wr_interface(request + 1) ||
			   seeded_one_in(&end->thread->random, 6)) {
			done(ibv_post_send(end->qp, list, &bad));
		} else {
			wrs[i].next = &wrs[i + 1];
			continue;
		}
		list = &wrs[i + 1];
	}
	for (const struct request *request = &round->requests[first];
	     request < round->requests + round->count; request++)
		if (request->flags & IBV_SEND_INLINE)
			region_restore(&requester->region, request->local, request->length);
}

static void restore_round(struct requester *requester)
{
	for (unsigned int i = 0; i < requester->round.count; i++)
		region_restore(&requester->region, requester->round.requests[i].local,
			       requester->round.requests[i].length);
}

static void start_round(struct end *end)
{
	struct requester *requester = &end->requester;

	restore_round(requester);
	region_expect_background(end, &requester->region, 0, requester->region.size);
	plan_round(&requester->round, end->plan, end->side, requester->round.number + 1);
	region_provide(end, &requester->region, requester->round.extent);
	requester->peer_background = end->theirs->background;
	requester->in_round = true;
	requester->repeat_after = FIRST_REPEAT;
	requester->repeat_at = now() + FIRST_REPEAT;
	end->ours->sent = requester->round.number;
	post_from(end, 0, true);
}

void requester_step(struct end *end)
{
	struct requester *requester = &end->requester;
	unsigned int ready = end->theirs->ready, sent = requester->round.number;

	if (requester->in_round)
		return;
	if (ready > sent && sent < end->plan->rounds) {
		start_round(end);
	} else if (sent && ready == sent && !is_reliable(end->plan) &&
		   requester->posted == requester->completed && now() > requester->repeat_at) {
		/* The round's last request may have been dropped. */
		requester->repeat_after = MIN(2 * requester->repeat_after, SECOND);
		requester->repeat_at = now() + requester->repeat_after;
		requester->in_round = true;
		post_from(end, requester->round.count - 1, false);
	}
}

static void check_fetched(const struct end *end, const struct request *request)
{
	const struct requester *requester = &end->requester;
	const struct operation_info *info = &operations[request->operation];
	const uint8_t *data = request->data;

	if (info->fetches_word)
		data = (const uint8_t *)&request->fetched;
	else if (request->operation != READ)
		return;
	else if (!data)
		data = noise_at(requester->peer_background + request->remote);
	region_expect(end, &requester->region, head_of(request), data, request->cut, info->name);
	region_expect(end, &requester->region, request->local, data + request->cut,
		      request->length - request->cut, info->name);
}

static void succeed(struct end *end, const struct posted *posted)
{
	struct requester *requester = &end->requester;
	struct totals *totals = end->thread->totals;
	const struct request *request = posted->request;
	bool local = posted->operation == BIND || posted->operation == INVALIDATE;

	if (request || local) {
		totals->by_service[end->plan->service]++;
		totals->by_operation[posted->operation]++;
		end->ours->progress++;
	}
	if (request) {
		check_fetched(end, request);
		totals->bytes += request->length;
	}
	if (posted->operation == BIND)
		responder_offer(end);
	else if (posted->operation == INVALIDATE && end->phase == RUNNING)
		responder_next_round(end);
	else if (!local &&
		 (!request || request == &requester->round.requests[requester->round.count - 1]))
		requester->in_round = false;
}

void requester_complete(struct end *end, const struct ibv_wc *wc)
{
	struct requester *requester = &end->requester;
	const struct posted *posted;

	check(end, wc->wr_id >= requester->completed && wc->wr_id < requester->posted,
	      "a completion for request %lu, but only %u to %u are open", wc->wr_id,
	      requester->completed, requester->posted - 1);
	do {
		posted = &requester->queue[requester->completed % ARRAY_SIZE(requester->queue)];
		check(end, requester->completed == wc->wr_id || !(posted->signalled || end->failed),
		      "the completion of request %u, a %s, was lost", requester->completed,
		      operations[posted->operation].name);
		if (requester->completed < wc->wr_id || !wc->status)
			succeed(end, posted);
		end->ours->outstanding--;
	} while (requester->completed++ < wc->wr_id);

	if (wc->status) {
		end->failed = true;
		return;
	}

	const struct operation_info *info = &operations[posted->operation];

	check(end, !end->failed, "a %s succeeded after an earlier request had failed", info->name);
	check(end, posted->signalled, "an unsignalled %s has a completion", info->name);
	check(end, wc->opcode == info->completion, "a %s completed with opcode %d", info->name,
	      wc->opcode);
	if (posted->operation == READ || info->fetches_word)
		check(end, wc->byte_len == posted->request->length, "a %s of %u bytes fetched %u",
		      info->name, posted->request->length, wc->byte_len);
}

void requester_close(struct end *end)
{
	restore_round(&end->requester);
	region_free(end, &end->requester.region);
}
