/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Receive queues, and the check that each receive completes once and in its turn. */
#include "worker.h"

enum {
	BUFFER = GRH_SIZE + MAX_SEND,
	STRIDE = BUFFER + 33,
	FIRST_PIECE = 300,
};

static struct ibv_srq *create_srq(const struct end *end)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = MAX_REQUESTS, .max_sge = 2 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = IBV_SRQT_BASIC,
		.pd = device.pd,
	};

	if (end->plan->service == XRC) {
		init.comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
		init.srq_type = IBV_SRQT_XRC;
		init.xrcd = device.xrcd;
		init.cq = end->family->cq;
	}
	return made(ibv_create_srq_ex(device.context, &init));
}

void receives_open(struct end *end)
{
	bool shares = end->plan->shares_receives[end->side];
	struct receives *receives = shares ? &end->family->shared : &end->responder.own;

	end->responder.receives = receives;
	if (receives->users++)
		return;
	region_provide(end, &receives->region, MAX_REQUESTS * STRIDE);
	if (shares || end->plan->service == XRC)
		receives->srq = create_srq(end);
}

void receives_refill(struct end *end)
{
	struct receives *receives = end->responder.receives;
	const struct region *region = &receives->region;

	for (unsigned int i = 0; receives->posted - receives->completed < MAX_REQUESTS; i++) {
		if (receives->serials[i])
			continue;
		receives->serials[i] = ++receives->posted;

		uintptr_t buffer = (uintptr_t)region->bytes + i * STRIDE;
		uint32_t first = i % 4 ? BUFFER : FIRST_PIECE;
		struct ibv_sge pieces[] = { { buffer, first, region->mr->lkey },
					    { buffer + first, BUFFER - first, region->mr->lkey } };
		struct ibv_recv_wr *bad, wr = {
			.wr_id = RECEIVE_ID | (uint64_t)i << 32 | receives->posted,
			.sg_list = pieces,
			.num_sge = first < BUFFER ? 2 : 1,
		};

		if (receives->srq)
			done(ibv_post_srq_recv(receives->srq, &wr, &bad));
		else
			done(ibv_post_recv(end->qp, &wr, &bad));
	}
}

uint32_t receives_take(struct end *end, const struct ibv_wc *wc)
{
	struct receives *receives = end->responder.receives;
	uint32_t index = (wc->wr_id & ~RECEIVE_ID) >> 32, serial = wc->wr_id;

	check(end, receives && index < MAX_REQUESTS && receives->serials[index] == serial,
	      "a completion for receive %u, which is not posted", serial);
	receives->serials[index] = 0;
	receives->completed++;
	/* The QPs of an SRQ can overtake each other. */
	check(end, receives == &end->family->shared || serial == receives->completed,
	      "receive %u completed before receive %u", serial, receives->completed);
	check(end, wc->status || wc->opcode != IBV_WC_RECV || wc->byte_len <= BUFFER,
	      "receive %u has %u bytes", serial, wc->byte_len);
	return index * STRIDE;
}

void receives_recycle(struct end *end, uint32_t offset, uint32_t used)
{
	struct region *region = &end->responder.receives->region;

	used = MIN(used, BUFFER);
	region_restore(region, offset, used);
	region_expect_background(end, region, offset + used, STRIDE - used);
}

void receives_close(struct end *end)
{
	struct receives *receives = end->responder.receives;

	if (--receives->users)
		return;
	for (unsigned int i = 0; i < MAX_REQUESTS; i++) {
		if (!receives->serials[i])
			continue;
		/* With no QP left to hold one, only the latest receives may lack a completion. */
		check(end, receives->serials[i] > receives->completed,
		      "the completion of receive %u was lost", receives->serials[i]);
		/* A QP that is destroyed without a flush takes its completions along. */
		if (end->phase != FLUSHING)
			region_restore(&receives->region, i * STRIDE, BUFFER);
	}
	if (receives->srq)
		done(ibv_destroy_srq(receives->srq));
	region_free(end, &receives->region);
	*receives = (struct receives){};
}
