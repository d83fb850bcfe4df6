/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The model. Memory gets its poison back once a message has been checked, so a request that is
 * carried out late or twice leaves a trace, and so does a stray write.
 */
#include "sim.h"

static const enum ibv_wc_opcode completion_opcodes[] = {
	[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
	[IBV_WR_SEND] = IBV_WC_SEND,
	[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
	[IBV_WR_SEND_WITH_INV] = IBV_WC_SEND,
	[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
	[IBV_WR_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
	[IBV_WR_FLUSH] = IBV_WC_FLUSH,
	[IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
	[IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
};

bool is_poison(const uint8_t *bytes, size_t size)
{
	return !size || (bytes[0] == SIM_POISON && !memcmp(bytes, bytes + 1, size - 1));
}

static bool buffer_holds(const struct buffer *buffer, uint32_t offset, const void *bytes,
			 uint32_t length)
{
	for (const struct ibv_sge *sge = buffer->sges; sge < buffer->sges + buffer->count; sge++) {
		uint32_t skipped = MIN(offset, sge->length),
			 part = MIN(length, sge->length - skipped);

		if (memcmp((const uint8_t *)(uintptr_t)sge->addr + skipped, bytes, part) != 0)
			return false;
		bytes = (const uint8_t *)bytes + part;
		offset -= skipped;
		length -= part;
	}
	return !length;
}

static void poison_buffer(const struct buffer *buffer, uint32_t length)
{
	for (const struct ibv_sge *sge = buffer->sges; sge < buffer->sges + buffer->count; sge++) {
		memset((void *)(uintptr_t)sge->addr, SIM_POISON, MIN(length, sge->length));
		length -= MIN(length, sge->length);
	}
}

static struct request *request_at(struct flow *flow, uint32_t number)
{
	return &flow->requests[number % flow->depth];
}

static void check_written(struct flow *flow, uint32_t number)
{
	const struct request *request = request_at(flow, number);

	if (is_write(request->opcode) && !request->on_word)
		require(!memcmp(request->remote, flow_pattern(flow, number), request->length));
}

/* It is the next message that takes a receive, and every WRITE before it has landed. */
static void check_reliable_message(struct flow *flow, const struct ibv_wc *wc,
				   const struct buffer *buffer)
{
	uint32_t number = MAX(flow->delivered, flow->completed);

	for (;; number++) {
		require(number < flow->posted);
		check_written(flow, number);
		if (takes_receive(request_at(flow, number)->opcode))
			break;
	}
	flow->delivered = number + 1;

	const struct request *request = request_at(flow, number);
	bool write = is_write(request->opcode);

	require(wc->opcode == (write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV));
	require(wc->byte_len == request->length);
	if (request->opcode == IBV_WR_SEND) {
		require(!(wc->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV)));
	} else if (request->opcode == IBV_WR_SEND_WITH_INV) {
		require(wc->wc_flags & IBV_WC_WITH_INV);
		require(wc->invalidated_rkey == request->invalidated_rkey);
		require(!flow->remote_window->key.valid);
		flow->remote_window_busy = false;
	} else {
		require(wc->wc_flags & IBV_WC_WITH_IMM && wc->imm_data == number);
	}
	if (!write) {
		require(buffer_holds(buffer, 0, flow_pattern(flow, number), request->length));
		poison_buffer(buffer, request->length);
	}
}

/* It may be any that was sent, but it is whole, and only the link may repeat or reorder it. */
static void check_unreliable_message(struct flow *flow, const struct ibv_wc *wc,
				     const struct buffer *buffer)
{
	const struct faults *faults = &flow->sim->faults;
	uint32_t number = wc->imm_data, length = flow_message_length(flow, number);
	uint32_t offset = flow->type == IBV_QPT_UD ? ROCE_GRH_SIZE : 0;

	require(number < flow->posted);
	require(number >= flow->delivered || faults->duplicate || faults->reorder);
	require(wc->byte_len == offset + length);
	require(buffer_holds(buffer, offset, flow_pattern(flow, number), length));
	poison_buffer(buffer, UINT32_MAX);
	flow->delivered = number + 1;
}

static void check_receive(struct flow *flow, const struct ibv_wc *wc)
{
	const struct buffer *buffer = &flow->receives[flow->receives_done % flow->depth];

	require(flow->receives_done < flow->receives_posted && wc->wr_id == flow->receives_done);
	flow->receives_done++;
	if (wc->status)
		require(wc->status == IBV_WC_WR_FLUSH_ERR &&
			(flow->ends_badly || flow->reverse->ends_badly));
	else if (flow_is_reliable(flow))
		check_reliable_message(flow, wc, buffer);
	else
		check_unreliable_message(flow, wc, buffer);
}

static void check_effect(struct flow *flow, uint32_t number)
{
	const struct request *request = request_at(flow, number);
	bool read = request->opcode == IBV_WR_RDMA_READ;

	check_written(flow, number);
	if (takes_receive(request->opcode))
		require(flow->delivered > number);
	else if (!request->on_word && read)
		require(buffer_holds(&request->local, 0, flow_pattern(flow, number),
				     request->length));
	else if (request->on_word && !is_write(request->opcode) &&
		 request->opcode != IBV_WR_ATOMIC_WRITE)
		require(buffer_holds(&request->local, 0, &request->word_before, sizeof(uint64_t)));
	if (request->remote && (read || is_write(request->opcode)))
		memset(request->remote, SIM_POISON, request->length);
}

static void retire_oldest(struct flow *flow)
{
	const struct request *request = request_at(flow, flow->completed);

	if (flow_is_reliable(flow) && !request->status)
		check_effect(flow, flow->completed);
	poison_buffer(&request->local, request->length);
	flow->completed++;
	flow->sim->last_progress = flow->sim->fabric.now;
}

static void check_completion(struct flow *flow, const struct ibv_wc *wc)
{
	const struct faults *faults = &flow->sim->faults;

	require(wc->wr_id >= flow->completed && wc->wr_id < flow->posted);

	const struct request *request = request_at(flow, wc->wr_id);
	/* A QP that has sent a fatal NAK says no more, so the loss of that NAK is a timeout. */
	bool nak_may_be_lost = request->status == IBV_WC_REM_ACCESS_ERR &&
			       (faults->drop || faults->corrupt || faults->outage);

	require(wc->status == request->status ||
		(nak_may_be_lost && wc->status == IBV_WC_RETRY_EXC_ERR));
	require(request->signalled);
	require(wc->status || wc->opcode == completion_opcodes[request->opcode]);
	require(wc->opcode != IBV_WC_RDMA_READ || wc->byte_len == request->length);
	while (flow->completed < wc->wr_id) {
		require(!request_at(flow, flow->completed)->signalled);
		retire_oldest(flow);
	}
	retire_oldest(flow);
}

void flow_check_completions(struct flow *flow)
{
	const struct completion *completion;

	while ((completion = cq_pop(flow->receiver->recv_cq)))
		check_receive(flow, &completion->wc);
	while ((completion = cq_pop(flow->sender->send_cq)))
		check_completion(flow, &completion->wc);
}

static bool is_untouched(const struct arena *arena)
{
	return is_poison(arena->start - SIM_GUARD, arena->size + 2 * SIM_GUARD);
}

void flow_check_end(struct flow *flow)
{
	require(flow->completed == flow->total);
	require(*flow->word == flow->word_value);
	require(flow->local_window->key.valid == flow->local_window_bound);
	/* The start of a UC message whose end was lost. */
	if (flow->type == IBV_QPT_UC && flow->receives_done < flow->receives_posted)
		poison_buffer(&flow->receives[flow->receives_done % flow->depth], UINT32_MAX);
	require(is_untouched(&flow->source));
	require(is_untouched(&flow->target));
	require(is_untouched(&flow->inbox));
}
