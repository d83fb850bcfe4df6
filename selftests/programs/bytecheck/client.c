/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The requester. */
#include "../common/side_socket.h"
#include "bytecheck.h"

static struct ibv_send_wr describe(const struct endpoint *endpoint, const struct request *request,
				   const struct target *target, struct ibv_sge *sges)
{
	uint64_t address = target->address + request->remote.pieces[0].offset;
	struct ibv_send_wr wr = {
		.opcode = request->opcode,
		.send_flags = request->flags,
		.sg_list = sges,
		.num_sge = endpoint_gather(endpoint, &request->local, sges),
		.imm_data = request->immediate,
		.qp_type.xrc.remote_srqn = endpoint->peer_srqn,
	};

	if (request->opcode == IBV_WR_SEND_WITH_INV)
		wr.invalidate_rkey = target->rkey;
	if (endpoint->ah) {
		wr.wr.ud.ah = endpoint->ah;
		wr.wr.ud.remote_qpn = endpoint->peer_qpn;
		wr.wr.ud.remote_qkey = TEST_QKEY;
	} else if (is_atomic(request->opcode)) {
		wr.wr.atomic.remote_addr = address;
		wr.wr.atomic.rkey = target->rkey;
		wr.wr.atomic.compare_add = request->compare_add;
		wr.wr.atomic.swap = request->swap;
	} else {
		wr.wr.rdma.remote_addr = address;
		wr.wr.rdma.rkey = target->rkey;
	}
	return wr;
}

static void build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	uint64_t address = wr->wr.rdma.remote_addr;
	uint32_t rkey = wr->wr.rdma.rkey;

	switch (wr->opcode) {
	case IBV_WR_SEND:
		return ibv_wr_send(qp);
	case IBV_WR_SEND_WITH_IMM:
		return ibv_wr_send_imm(qp, wr->imm_data);
	case IBV_WR_SEND_WITH_INV:
		return ibv_wr_send_inv(qp, wr->invalidate_rkey);
	case IBV_WR_RDMA_WRITE:
		return ibv_wr_rdma_write(qp, rkey, address);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return ibv_wr_rdma_write_imm(qp, rkey, address, wr->imm_data);
	case IBV_WR_RDMA_READ:
		return ibv_wr_rdma_read(qp, rkey, address);
	case IBV_WR_ATOMIC_WRITE:
		return ibv_wr_atomic_write(qp, rkey, address, (void *)wr->sg_list->addr);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, address,
					       wr->wr.atomic.compare_add);
	default:
		return ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, address,
					     wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	}
}

static void set_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf buffers[MAX_PIECES];

	for (int i = 0; i < wr->num_sge; i++)
		buffers[i] =
			(struct ibv_data_buf){ (void *)wr->sg_list[i].addr, wr->sg_list[i].length };
	if (wr->send_flags & IBV_SEND_INLINE && wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, buffers->addr, buffers->length);
	else if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data_list(qp, wr->num_sge, buffers);
	else if (wr->num_sge == 1)
		ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
}

static int post_with_wr_interface(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	ibv_wr_start(qp);
	for (; wr; wr = wr->next) {
		qp->wr_id = wr->wr_id;
		qp->wr_flags = wr->send_flags;
		build_operation(qp, wr);
		if (qp->qp_base.qp_type == IBV_QPT_UD)
			ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
					   wr->wr.ud.remote_qkey);
		if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND)
			ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
		if (wr->opcode != IBV_WR_ATOMIC_WRITE)
			set_data(qp, wr);
	}
	return ibv_wr_complete(qp);
}

/* In lists of random length. */
static void post_requests(struct endpoint *endpoint, const struct round *round,
			  const struct target *target)
{
	static __thread struct ibv_sge sges[MAX_REQUESTS][MAX_PIECES];
	struct ibv_send_wr wrs[MAX_REQUESTS], *list = wrs, *bad;

	for (unsigned int i = 0; i < round->count; i++) {
		wrs[i] = describe(endpoint, &round->requests[i], target, sges[i]);
		wrs[i].wr_id = i;
		if (i + 1 < round->count && round->requests[i].immediate % 4) {
			wrs[i].next = &wrs[i + 1];
			continue;
		}
		if (endpoint->options->wr_interface)
			done(post_with_wr_interface(ibv_qp_to_qp_ex(endpoint->qp), list));
		else
			done(ibv_post_send(endpoint->qp, list, &bad));
		list = &wrs[i + 1];
	}
}

static void invert_inline_sources(struct endpoint *endpoint, const struct round *round)
{
	for (unsigned int i = 0; i < round->count; i++)
		if (round->requests[i].flags & IBV_SEND_INLINE)
			arena_invert(endpoint, &round->requests[i].local);
}

static void await_request(struct endpoint *endpoint, const struct request *request, uint64_t wr_id)
{
	static const enum ibv_wc_opcode completions[] = {
		[IBV_WR_SEND] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
		[IBV_WR_SEND_WITH_INV] = IBV_WC_SEND,
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
		[IBV_WR_ATOMIC_WRITE] = IBV_WC_ATOMIC_WRITE,
	};
	struct ibv_wc wc = endpoint_await(endpoint, wr_id, completions[request->opcode]);

	if (destination(request)->side == CLIENT && wc.byte_len != request->size)
		errx(1, "request %lu fetched %u bytes, not %u", wr_id, wc.byte_len, request->size);
}

void client_run_round(struct endpoint *endpoint, const struct round *round)
{
	struct target target;

	arena_fill(endpoint, round);
	side_socket_receive(endpoint->side_socket, &target, sizeof(target));
	post_requests(endpoint, round, &target);
	/* Inline data belongs to the device once it is posted, even if it must be sent again. */
	invert_inline_sources(endpoint, round);
	for (unsigned int i = 0; i < round->count; i++)
		if (round->requests[i].flags & IBV_SEND_SIGNALED)
			await_request(endpoint, &round->requests[i], i);
	invert_inline_sources(endpoint, round);
	side_socket_meet(endpoint->side_socket);
	arena_check(endpoint, round);
}
