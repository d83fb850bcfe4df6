/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sim.h"

enum {
	COMMON_OPCODES = (1 << (IBV_WR_ATOMIC_FETCH_AND_ADD + 1)) - 1,
	ALL_OPCODES = COMMON_OPCODES | 1 << IBV_WR_BIND_MW | 1 << IBV_WR_SEND_WITH_INV |
		      1 << IBV_WR_ATOMIC_WRITE | 1 << IBV_WR_FLUSH,
	FLUSHED_REQUESTS = 2
};

static uint32_t below(const struct flow *flow, uint32_t limit)
{
	return seeded_below(flow->sim->random, limit);
}

static size_t slot_size(const struct flow *flow)
{
	return flow->longest + ROCE_GRH_SIZE + (TEST_SGES + 1) * SIM_GUARD;
}

static uint8_t *slot(const struct flow *flow, const struct arena *arena, uint32_t number)
{
	return arena->start + number % flow->depth * slot_size(flow);
}

static struct arena make_arena(const struct flow *flow, struct host *host, uint32_t access)
{
	size_t size = flow->depth * slot_size(flow);
	uint8_t *start =
		memset(host_allocate(host, size + 2 * SIM_GUARD), SIM_POISON, size + 2 * SIM_GUARD);

	start += SIM_GUARD;
	return (struct arena){ start, size, host_add_region(host, start, size, access) };
}

void flow_init(struct flow *flow)
{
	struct host *from = flow->sender->host, *to = flow->receiver->host;
	bool engines = flow->sender->qp && flow->receiver->qp;
	uint32_t allowed = engines ? ALL_OPCODES : COMMON_OPCODES, mtu = flow->sim->mtu;
	uint32_t lengths[] = { 16, mtu, 3 * mtu, 16 * mtu, 200 * mtu };

	flow->salt = seeded_next(flow->sim->random);
	flow->opcodes = (below(flow, 2) ? flow->salt & allowed : 0) ?: allowed;
	if (!flow_is_reliable(flow))
		flow->opcodes = 1 << IBV_WR_SEND_WITH_IMM;
	flow->longest = lengths[below(flow, ARRAY_SIZE(lengths))];
	flow->longest =
		MIN(flow->longest, flow->type == IBV_QPT_UD ? XROCE_MAX_MTU : SIM_LONGEST_MESSAGE);
	flow->depth = 1 + FLUSHED_REQUESTS + below(flow, SIM_MOST_DEPTH - FLUSHED_REQUESTS);
	flow->depth = MIN(flow->depth, 4 * SIM_LONGEST_MESSAGE / flow->longest);
	flow->total = below(flow, 2000 / (1 + flow->longest / mtu));
	if (flow->sender->qp && flow->sender->qp->type == IBV_QPT_XRC_RECV)
		flow->total = 0;
	flow->ends_badly = engines && flow_is_reliable(flow) && flow->sim->timeout && flow->total &&
			   !flow->reverse->ends_badly && !below(flow, 4);

	flow->source = make_arena(flow, from, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	flow->target = make_arena(flow, to, ALL_RIGHTS);
	flow->inbox = make_arena(flow, to, IBV_ACCESS_LOCAL_WRITE);
	flow->word = host_allocate(to, sizeof(*flow->word));
	flow->word_region = host_add_region(to, flow->word, sizeof(*flow->word), ALL_RIGHTS);
	flow->local_window = host_add_window(from, IBV_MW_TYPE_2);
	flow->remote_window = host_add_window(to, IBV_MW_TYPE_2);
	flow->total += flow->ends_badly * (1 + FLUSHED_REQUESTS);
}

uint32_t flow_message_length(const struct flow *flow, uint32_t number)
{
	uint64_t random = ((uint64_t)flow->salt << 32 | number) * 0x9e3779b97f4a7c15;
	uint32_t length = seeded_below(&random, flow->longest + 1), mtu = flow->sim->mtu;

	/* A quarter are short, and a quarter are within a byte of a whole number of packets. */
	switch (seeded_below(&random, 4)) {
	case 0:
		return length % 64;
	case 1:
		return MIN(length / mtu * mtu + length % 3 - 1, flow->longest);
	default:
		return length;
	}
}

/* Pieces with gaps between them, some of them empty. */
static struct buffer make_buffer(const struct flow *flow, const struct party *party,
				 const struct arena *arena, uint32_t number, uint32_t length)
{
	struct buffer buffer = { .count = party->qp ? 1 + below(flow, TEST_SGES) : 1 };
	uint8_t *at = slot(flow, arena, number);

	for (int i = 0; i < buffer.count; i++) {
		uint32_t part = i + 1 < buffer.count ? below(flow, length + 1) : length;

		at += below(flow, SIM_GUARD);
		require(is_poison(at, part));
		buffer.sges[i] = (struct ibv_sge){ (uintptr_t)at, part, arena->region->key.value };
		at += part;
		length -= part;
	}
	return buffer;
}

static void fill_buffer(const struct buffer *buffer, const void *bytes)
{
	for (int i = 0; i < buffer->count; i++) {
		memcpy((void *)(uintptr_t)buffer->sges[i].addr, bytes, buffer->sges[i].length);
		bytes = (const uint8_t *)bytes + buffer->sges[i].length;
	}
}

static void act_on_word(struct flow *flow, struct request *request, struct ibv_send_wr *wr)
{
	uint64_t operand = *flow->sim->random, before = flow->word_value;
	uint32_t rkey = flow->word_region->key.value;

	/* A READ may be carried out again, so only a fence keeps later changes out of it. */
	if (wr->opcode != IBV_WR_RDMA_READ && flow->word_is_read)
		wr->send_flags |= IBV_SEND_FENCE;
	flow->word_is_read = wr->opcode == IBV_WR_RDMA_READ;
	request->word_before = before;
	wr->wr.rdma.remote_addr = (uintptr_t)flow->word;
	wr->wr.rdma.rkey = rkey;
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.compare_add = operand;
		wr->wr.atomic.rkey = rkey;
		flow->word_value += operand;
	} else if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr->wr.atomic.compare_add = before + !below(flow, 4);
		wr->wr.atomic.swap = operand;
		wr->wr.atomic.rkey = rkey;
		flow->word_value = wr->wr.atomic.compare_add == before ? operand : before;
	} else if (wr->opcode != IBV_WR_RDMA_READ) {
		fill_buffer(&request->local, &operand);
		flow->word_value = operand;
	}
}

static void act_on_slot(struct flow *flow, struct request *request, struct ibv_send_wr *wr)
{
	const uint8_t *pattern = flow_pattern(flow, flow->posted);

	request->remote = slot(flow, &flow->target, flow->posted) + below(flow, SIM_GUARD);
	require(is_poison(request->remote, request->length));
	wr->wr.rdma.remote_addr = (uintptr_t)request->remote;
	wr->wr.rdma.rkey = flow->target.region->key.value;
	if (wr->opcode == IBV_WR_RDMA_READ)
		memcpy(request->remote, pattern, request->length);
	else
		fill_buffer(&request->local, pattern);

	if (flow->type == IBV_QPT_UD) {
		wr->wr.ud.ah = &flow->sender->host->to_peer.ibv;
		wr->wr.ud.remote_qpn = qp_number(flow->receiver->qp);
		wr->wr.ud.remote_qkey = TEST_QKEY;
	}
}

static void lend_remote_window(struct flow *flow, struct request *request, struct ibv_send_wr *wr)
{
	struct host *host = flow->receiver->host;
	struct window_bind bind = { ibv_inc_rkey(flow->remote_window->key.value),
				    flow->target.region->key.value, IBV_ACCESS_REMOTE_READ,
				    (uintptr_t)flow->target.start, 1 };

	require(!window_bind(&host->engine, host, qp_number(flow->receiver->qp), &bind));
	wr->invalidate_rkey = request->invalidated_rkey = bind.rkey;
	flow->remote_window_busy = true;
}

static void toggle_local_window(struct flow *flow, struct ibv_send_wr *wr)
{
	wr->invalidate_rkey = flow->local_window->ibv.rkey;
	if (wr->opcode == IBV_WR_BIND_MW)
		wr->bind_mw = bind_request(flow->local_window, flow->source.region,
					   flow->source.start, 1, IBV_ACCESS_REMOTE_READ)
				      .bind_mw;
	flow->local_window_bound = !flow->local_window_bound;
}

static void flush_target(struct flow *flow, struct ibv_send_wr *wr)
{
	const struct arena *target = &flow->target;
	struct flush_request flush = { (uintptr_t)target->start, below(flow, target->size + 1),
				       target->region->key.value, .placement = IBV_FLUSH_GLOBAL };

	flush.selectivity = below(flow, IBV_FLUSH_MR + 1);
	flush_request_store(wr, flush);
}

/* A WRITE that reaches just past an end of its region, or that has the key of another. */
static void spoil(struct flow *flow, const struct request *request, struct ibv_send_wr *wr)
{
	uintptr_t start = (uintptr_t)flow->target.start;

	switch (below(flow, 3)) {
	case 0:
		wr->wr.rdma.remote_addr = start + flow->target.size - request->length + 1;
		break;
	case 1:
		wr->wr.rdma.remote_addr = start - 1;
		break;
	default:
		wr->wr.rdma.remote_addr = (uintptr_t)flow->inbox.start;
		wr->wr.rdma.rkey = flow->inbox.region->key.value;
	}
}

static uint32_t good_requests(const struct flow *flow)
{
	return flow->total - flow->ends_badly * (1 + FLUSHED_REQUESTS);
}

static struct request choose_request(struct flow *flow)
{
	uint32_t number = flow->posted, length = flow_message_length(flow, number), opcode;

	if (number >= good_requests(flow))
		return (struct request){ IBV_WR_RDMA_WRITE, MAX(length, 1), true,
					 .status = number == good_requests(flow)
							   ? IBV_WC_REM_ACCESS_ERR
							   : IBV_WC_WR_FLUSH_ERR };
	do
		opcode = below(flow, IBV_WR_ATOMIC_WRITE + 1);
	while (!(flow->opcodes >> opcode & 1));
	if (opcode == IBV_WR_SEND_WITH_INV && flow->remote_window_busy)
		opcode = IBV_WR_SEND;

	/* Only a signalled request tells the program that there is room again. */
	bool signalled = below(flow, 3) || number + 1 == good_requests(flow) ||
			 number + 1 - flow->completed == flow->depth;
	bool on_word =
		opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_WRITE ||
		opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
		((opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_READ) && !below(flow, 8));

	if (opcode == IBV_WR_FLUSH)
		return (struct request){ opcode, .signalled = signalled };
	if (opcode == IBV_WR_BIND_MW)
		return (struct request){ flow->local_window_bound ? IBV_WR_LOCAL_INV : opcode,
					 .signalled = signalled };
	return (struct request){ opcode, on_word ? sizeof(uint64_t) : length, signalled,
				 .on_word = on_word };
}

static void post_one(struct flow *flow)
{
	struct request *request = &flow->requests[flow->posted % flow->depth];

	*request = choose_request(flow);
	request->local =
		make_buffer(flow, flow->sender, &flow->source, flow->posted, request->length);

	struct ibv_send_wr wr = {
		.wr_id = flow->posted,
		.sg_list = request->local.sges,
		.num_sge = request->local.count,
		.opcode = request->opcode,
		.imm_data = flow->posted,
		.qp_type.xrc.remote_srqn = flow->receiver->srq ? flow->receiver->srq->entry.key : 0,
	};

	wr.send_flags = request->signalled * IBV_SEND_SIGNALED | !below(flow, 16) * IBV_SEND_FENCE;
	if (request->length <= TEST_INLINE && below(flow, 2))
		wr.send_flags |= IBV_SEND_INLINE;
	if (wr.opcode == IBV_WR_BIND_MW || wr.opcode == IBV_WR_LOCAL_INV)
		toggle_local_window(flow, &wr);
	else if (wr.opcode == IBV_WR_FLUSH)
		flush_target(flow, &wr);
	else
		(request->on_word ? act_on_word : act_on_slot)(flow, request, &wr);
	if (wr.opcode == IBV_WR_SEND_WITH_INV)
		lend_remote_window(flow, request, &wr);
	if (request->status == IBV_WC_REM_ACCESS_ERR)
		spoil(flow, request, &wr);

	if (flow->sender->qp)
		require(!post_request(flow->sender->qp, &wr));
	else
		go_back_n_post(flow->sender->plain, &wr);
	flow->posted++;
}

static bool can_post(const struct flow *flow)
{
	/* The bad request ends the connection, so it waits until nothing else would be lost. */
	if (flow->ends_badly && flow->posted == good_requests(flow))
		return flow->completed == flow->posted &&
		       flow->reverse->completed == flow->reverse->total;
	return flow->posted < flow->total && flow->posted - flow->completed < flow->depth;
}

static bool can_post_receive(const struct flow *flow)
{
	return flow->completed < good_requests(flow) &&
	       flow->receives_posted - flow->receives_done < flow->depth;
}

static void post_receive(struct flow *flow)
{
	uint32_t number = flow->receives_posted++;
	struct buffer *buffer = &flow->receives[number % flow->depth];

	*buffer = make_buffer(flow, flow->receiver, &flow->inbox, number,
			      flow->longest + (flow->type == IBV_QPT_UD) * ROCE_GRH_SIZE);
	require(!post_buffers(flow->receiver->qp, flow->receiver->srq, number, buffer->sges,
			      buffer->count));
}

/* Mostly a short while, and at times long enough for a queue to run dry. */
static uint64_t after_a_pause(const struct flow *flow)
{
	return flow->sim->fabric.now +
	       below(flow, below(flow, 16) ? 20 * MICROSECOND : 3 * MILLISECOND);
}

static void toggle_drain(struct flow *flow)
{
	struct qp *qp = flow->sender->qp;

	if (qp && qp->state == IBV_QPS_SQD)
		require(!change_qp(qp, IBV_QPS_RTS, &usual_attributes, IBV_QP_STATE));
	else if (qp && qp->state == IBV_QPS_RTS && flow->total && !below(flow, 64))
		require(!change_qp(qp, IBV_QPS_SQD, &usual_attributes, IBV_QP_STATE));
}

static bool wants_to_send(const struct flow *flow)
{
	return can_post(flow) || (flow->sender->qp && flow->sender->qp->state == IBV_QPS_SQD);
}

uint64_t flow_post(struct flow *flow)
{
	uint64_t now = flow->sim->fabric.now;

	if (now >= flow->receive_at && can_post_receive(flow)) {
		for (uint32_t n = 1 + below(flow, 2 * flow->depth); n && can_post_receive(flow);
		     n--)
			post_receive(flow);
		flow->receive_at = after_a_pause(flow);
	}
	if (now >= flow->send_at && wants_to_send(flow)) {
		toggle_drain(flow);
		for (uint32_t n = 1 + below(flow, flow->depth); n && can_post(flow); n--)
			post_one(flow);
		flow->send_at = after_a_pause(flow);
	}
	/* A QP in the error state completes a request as it is posted. */
	if (cq_has_news(flow->sender->send_cq) || cq_has_news(flow->receiver->recv_cq))
		return now;
	return MIN(wants_to_send(flow) ? flow->send_at : NEVER,
		   can_post_receive(flow) ? flow->receive_at : NEVER);
}
