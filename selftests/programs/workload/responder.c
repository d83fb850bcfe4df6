/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Offers memory for the peer's rounds, and checks what arrives. */
#include <string.h>

#include "worker.h"

void responder_offer(struct end *end)
{
	end->ours->ready = end->responder.round.number;
	wake_peer(end);
}

static void bind_window(struct end *end)
{
	struct responder *responder = &end->responder;
	const struct region *region = &responder->region;
	struct ibv_send_wr wr = {};

	if (!responder->window) {
		responder->window = made(ibv_alloc_mw(device.pd, IBV_MW_TYPE_2));
		responder->window_key = responder->window->rkey;
	}
	end->ours->rkey = responder->window_key = ibv_inc_rkey(responder->window_key);
	wr.bind_mw.mw = responder->window;
	wr.bind_mw.rkey = responder->window_key;
	wr.bind_mw.bind_info =
		(struct ibv_mw_bind_info){ region->mr, (uintptr_t)region->bytes, region->size,
					   REMOTE_ACCESS | IBV_ACCESS_FLUSH_GLOBAL };
	requester_post_local(end, BIND, &wr);
}

void responder_next_round(struct end *end)
{
	struct responder *responder = &end->responder;
	struct round *round = &responder->round;
	struct region *region = &responder->region;

	if (round->number == end->plan->rounds) {
		round->number++;
		responder_offer(end);
		return;
	}
	plan_round(round, end->plan, !end->side, round->number + 1);
	responder->next = 0;
	region_provide(end, region, round->extent);
	memcpy(region->bytes, &round->first_word, sizeof(round->first_word));
	end->ours->address = (uintptr_t)region->bytes;
	end->ours->rkey = region->mr->rkey;
	end->ours->background = region->background;
	if (round->through_window)
		bind_window(end);
	else
		responder_offer(end);
}

/* Any part of an unreliable WRITE may be missing. */
static void check_unreliable_write(const struct end *end, const struct request *request)
{
	const struct region *region = &end->responder.region;
	const uint8_t *found = region->bytes + request->remote;
	const uint8_t *old = noise_at(region->background + request->remote);

	if (!memcmp(found, request->data, request->length))
		return;
	for (uint32_t i = 0; i < request->length; i++)
		check(end, found[i] == request->data[i] || found[i] == old[i],
		      "wrong data in an unreliable WRITE: byte %u of %u", i, request->length);
}

static void restore_round(struct responder *responder)
{
	region_restore(&responder->region, 0, sizeof(uint64_t));
	for (unsigned int i = 0; i < responder->round.count; i++) {
		const struct request *request = &responder->round.requests[i];

		if (operations[request->operation].writes)
			region_restore(&responder->region, request->remote, request->length);
	}
}

static void finish_round(struct end *end)
{
	struct responder *responder = &end->responder;
	struct round *round = &responder->round;

	for (unsigned int i = 0; i < round->count; i++) {
		const struct request *request = &round->requests[i];

		if (!operations[request->operation].writes)
			continue;
		if (is_reliable(end->plan))
			region_expect(end, &responder->region, request->remote, request->data,
				      request->length, "WRITE");
		else
			check_unreliable_write(end, request);
	}
	region_expect(end, &responder->region, 0, &round->last_word, sizeof(round->last_word),
		      "the word of the atomics");
	restore_round(responder);
	region_expect_background(end, &responder->region, 0, responder->region.size);
	responder->previous_last = round->requests[round->count - 1];
	round->count = 0;

	if (end->phase != RUNNING)
		return;
	/* Else the next round begins when the window is free. */
	if (!round->through_window || responder->previous_last.operation == SEND_INVALIDATE)
		responder_next_round(end);
	else
		requester_post_local(
			end, INVALIDATE,
			&(struct ibv_send_wr){ .invalidate_rkey = responder->window_key });
}

static uint32_t header_size(const struct end *end)
{
	return end->plan->service == UD ? GRH_SIZE : 0;
}

static bool completion_fits(const struct end *end, const struct ibv_wc *wc,
			    const struct request *request)
{
	const struct operation_info *info = &operations[request->operation];
	bool invalidates = request->operation == SEND_INVALIDATE;

	return consumes_receive(request) &&
	       wc->opcode == (info->sends ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM) &&
	       wc->byte_len == header_size(end) + request->length &&
	       !!(wc->wc_flags & IBV_WC_WITH_IMM) == info->has_immediate &&
	       !!(wc->wc_flags & IBV_WC_WITH_INV) == invalidates &&
	       (!info->has_immediate || wc->imm_data == request->immediate) &&
	       (!invalidates || wc->invalidated_rkey == end->responder.window_key);
}

/* Unreliable messages keep their order, but any may be missing. */
static const struct request *identify(struct end *end, const struct ibv_wc *wc, uint32_t payload)
{
	struct responder *responder = &end->responder;
	const uint8_t *bytes = responder->receives->region.bytes + payload;
	bool reliable = is_reliable(end->plan);

	if (!reliable && responder->previous_last.data &&
	    completion_fits(end, wc, &responder->previous_last))
		return &responder->previous_last;
	while (responder->next < responder->round.count) {
		const struct request *request = &responder->round.requests[responder->next++];

		if (!consumes_receive(request))
			continue;
		end->thread->totals->unreliable += !reliable;
		if (completion_fits(end, wc, request) &&
		    (reliable || request->operation != SEND ||
		     !memcmp(bytes, request->data, request->length)))
			return request;
		if (reliable)
			break;
		end->thread->totals->dropped++;
	}
	fail(end, "a wrong or repeated message: opcode %d, flags %#x, %u bytes, immediate %#x",
	     wc->opcode, wc->wc_flags, wc->byte_len, wc->imm_data);
}

void responder_complete(struct end *end, const struct ibv_wc *wc)
{
	struct responder *responder = &end->responder;
	uint32_t buffer = receives_take(end, wc), payload = buffer + header_size(end);

	if (wc->status) {
		receives_recycle(end, buffer, UINT32_MAX);
		return;
	}

	const struct request *request = identify(end, wc, payload);
	bool sent = operations[request->operation].sends;

	if (end->plan->service == UD)
		check(end, wc->src_qp == end->theirs->qpn, "a datagram from QP %#x", wc->src_qp);
	region_expect(end, sent ? &responder->receives->region : &responder->region,
		      sent ? payload : request->remote, request->data, request->length,
		      operations[request->operation].name);
	/* On UC the buffer may hold the start of a message that was dropped. */
	receives_recycle(end, buffer, end->plan->service == UC ? UINT32_MAX : sent * wc->byte_len);
	if (request == &responder->previous_last)
		return;
	end->ours->progress++;
	if (responder->next < responder->round.count)
		return;

	/* Receives that come late make the peer meet RNR NAKs. */
	if (is_reliable(end->plan) && end->plan->rnr_retry == 7 &&
	    seeded_one_in(&end->thread->random, 32))
		responder->refill_at = now() + seeded_below(&end->thread->random, 3 * MILLISECOND);
	else if (end->phase == RUNNING)
		receives_refill(end);
	finish_round(end);
}

void responder_close(struct end *end)
{
	struct responder *responder = &end->responder;

	if (responder->window)
		done(ibv_dealloc_mw(responder->window));
	if (responder->region.bytes)
		restore_round(responder);
	region_free(end, &responder->region);
	receives_close(end);
}
