/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The responder. */
#include <unistd.h>

#include "../common/side_socket.h"
#include "bytecheck.h"

enum {
	WINDOW_WR_ID = 1000,
	LATE_RECEIVE_MICROSECONDS = 2000
};

static bool takes_receive(const struct request *request)
{
	return is_send(request->opcode) || has_immediate(request->opcode);
}

static void post_receives(struct endpoint *endpoint, const struct round *round)
{
	for (unsigned int i = 0; i < round->count; i++) {
		const struct request *request = &round->requests[i];
		struct ibv_sge sges[MAX_PIECES];
		struct ibv_recv_wr wr = { .wr_id = i, .sg_list = sges }, *bad;

		if (!takes_receive(request))
			continue;
		if (is_send(request->opcode))
			wr.num_sge = endpoint_gather(endpoint, &request->remote, sges);
		if (endpoint->srq)
			done(ibv_post_srq_recv(endpoint->srq, &wr, &bad));
		else
			done(ibv_post_recv(endpoint->qp, &wr, &bad));
	}
}

static void run_locally(struct endpoint *endpoint, struct ibv_send_wr wr, enum ibv_wc_opcode opcode)
{
	struct ibv_send_wr *bad;

	wr.wr_id = WINDOW_WR_ID;
	wr.send_flags = IBV_SEND_SIGNALED;
	done(ibv_post_send(endpoint->qp, &wr, &bad));
	endpoint_await(endpoint, WINDOW_WR_ID, opcode);
}

/* Returns the key. A window of type 2 can be bound only if the last round invalidated it. */
static uint32_t bind_window(struct endpoint *endpoint, const struct round *round)
{
	struct ibv_mw_bind bind = {
		.wr_id = WINDOW_WR_ID,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { endpoint->mr, endpoint->address, round->used[SERVER],
			       REMOTE_ACCESS },
	};
	struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW };

	if (round->window == WINDOW_TYPE_1) {
		done(ibv_bind_mw(endpoint->qp, endpoint->windows[0], &bind));
		endpoint_await(endpoint, WINDOW_WR_ID, IBV_WC_BIND_MW);
		return endpoint->windows[0]->rkey;
	}
	wr.bind_mw.mw = endpoint->windows[1];
	wr.bind_mw.rkey = ibv_inc_rkey(endpoint->windows[1]->rkey);
	wr.bind_mw.bind_info = bind.bind_info;
	run_locally(endpoint, wr, IBV_WC_BIND_MW);
	/* For this type the program must keep the key up to date. */
	endpoint->windows[1]->rkey = wr.bind_mw.rkey;
	return wr.bind_mw.rkey;
}

static void expect_field(uint64_t wr_id, const char *name, uint32_t found, uint32_t expected)
{
	if (found != expected)
		errx(1, "receive %lu has %s %#x, not %#x", wr_id, name, found, expected);
}

static void await_receive(struct endpoint *endpoint, const struct request *request, uint64_t wr_id)
{
	bool datagram = endpoint->options->service == SERVICE_UD;
	bool invalidates = request->opcode == IBV_WR_SEND_WITH_INV;
	unsigned int flags = (has_immediate(request->opcode) ? IBV_WC_WITH_IMM : 0) |
			     (invalidates ? IBV_WC_WITH_INV : 0);
	unsigned int checked_flags =
		IBV_WC_WITH_IMM | (endpoint->options->no_invalidate_flag ? 0 : IBV_WC_WITH_INV);
	struct ibv_wc wc =
		endpoint_await(endpoint, wr_id,
			       is_send(request->opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);

	expect_field(wr_id, "length", wc.byte_len, request->size + (datagram ? GRH_SIZE : 0));
	expect_field(wr_id, "QP", wc.qp_num, endpoint->qp->qp_num);
	expect_field(wr_id, "flags", wc.wc_flags & checked_flags, flags & checked_flags);
	if (has_immediate(request->opcode))
		expect_field(wr_id, "immediate", wc.imm_data, request->immediate);
	if (invalidates)
		expect_field(wr_id, "invalidated key", wc.invalidated_rkey,
			     endpoint->windows[1]->rkey);
	if (datagram)
		expect_field(wr_id, "source QP", wc.src_qp, endpoint->peer_qpn);
}

void server_run_round(struct endpoint *endpoint, const struct round *round)
{
	struct target target = { .address = endpoint->address };
	struct ibv_send_wr invalidate = { .opcode = IBV_WR_LOCAL_INV };

	arena_fill(endpoint, round);
	target.rkey = round->window ? bind_window(endpoint, round) : endpoint->mr->rkey;
	if (!endpoint->options->late_receives)
		post_receives(endpoint, round);
	side_socket_send(endpoint->side_socket, &target, sizeof(target));
	if (endpoint->options->late_receives) {
		usleep(LATE_RECEIVE_MICROSECONDS);
		post_receives(endpoint, round);
	}
	for (unsigned int i = 0; i < round->count; i++)
		if (takes_receive(&round->requests[i]))
			await_receive(endpoint, &round->requests[i], i);

	/* Until the client has every completion, it may ask for a READ again. */
	side_socket_meet(endpoint->side_socket);
	invalidate.invalidate_rkey = target.rkey;
	if (round->window == WINDOW_LOCAL_INVALIDATE)
		run_locally(endpoint, invalidate, IBV_WC_LOCAL_INV);
	arena_check(endpoint, round);
}
