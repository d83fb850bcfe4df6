/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every operation of every QP type, in both directions at once, and then failures. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "programs/common/side_socket.h"
#include "stack_use.h"

enum {
	MESSAGE = 100000,
	DATAGRAM = 1000,
	BURST = 3,
	RECEIVES = 16,
	RECEIVE_ID = 1,
	/* The verbs move packets only for a program that polls steadily. */
	STEADY_POLLS = 200,
	UD_OPERATIONS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	UC_OPERATIONS =
		UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
	RC_OPERATIONS = UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ |
			IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
	WINDOW_OPERATIONS =
		IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_SEND_WITH_INV,
};

struct greeting {
	union ibv_gid gid;
	uint64_t address;
	uint32_t rkey, qpn, srqn, zero;
};

static _Alignas(8) uint8_t memory[2 * MESSAGE];
static int side_socket;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_xrcd *xrcd;
static struct ibv_comp_channel *channel;
static struct ibv_cq_ex *cq;

static struct connection {
	struct ibv_qp *sender, *receiver;
	struct ibv_srq *srq;
	struct ibv_ah *ah;
	struct greeting peer;
	unsigned int pending; /* sends */
	enum ibv_wc_status failure; /* the first of a send */
} the;

static void post_receive(void)
{
	struct ibv_sge sge = { (uintptr_t)memory + MESSAGE, MESSAGE, mr->lkey };
	struct ibv_recv_wr wr = { RECEIVE_ID, NULL, &sge, 1 }, *bad;

	done(the.srq ? data_path(ibv_post_srq_recv(the.srq, &wr, &bad))
		     : data_path(ibv_post_recv(the.receiver, &wr, &bad)));
}

static void completed(uint64_t wr_id, enum ibv_wc_status status)
{
	if (wr_id != RECEIVE_ID) {
		the.pending--;
		the.failure = the.failure ?: status;
	} else if (!status) {
		post_receive();
	}
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) == 1;
}

static void poll_both_ways(void)
{
	struct ibv_poll_cq_attr attr = { 0 };
	struct ibv_wc wc, taken[2];
	int count = 0;

	if (data_path(ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, &wc)) == 1)
		completed(wc.wr_id, wc.status);
	if (data_path(ibv_start_poll(cq, &attr)))
		return;
	do
		taken[count++] = (struct ibv_wc){ cq->wr_id, cq->status,
						  .opcode = data_path(ibv_wc_read_opcode(cq)) };
	while (count < 2 && !data_path(ibv_next_poll(cq)));
	data_path_void(ibv_end_poll(cq));
	for (int i = 0; i < count; i++)
		completed(taken[i].wr_id, taken[i].status);
}

static void poll_steadily(void)
{
	for (int i = 0; i < STEADY_POLLS; i++)
		poll_both_ways();
}

static void await_sends(enum ibv_wc_status expected)
{
	for (time_t deadline = time(NULL) + 120; the.pending; poll_both_ways())
		if (time(NULL) > deadline)
			errx(1, "a request did not complete");
	if (the.failure != expected)
		errx(1, "a request ended in \"%s\", not in \"%s\"", ibv_wc_status_str(the.failure),
		     ibv_wc_status_str(expected));
}

static void poll_until_the_peer_is_here(void)
{
	char byte = 0;

	side_socket_send(side_socket, &byte, 1);
	for (int polls = 0; !is_readable(side_socket); polls++) {
		poll_both_ways();
		/* The peer may need this core. */
		if (polls > STEADY_POLLS)
			usleep(100);
	}
	side_socket_receive(side_socket, &byte, 1);
}

static uint64_t operations_of(enum ibv_qp_type type)
{
	if (type == IBV_QPT_UD || type == IBV_QPT_UC)
		return type == IBV_QPT_UD ? UD_OPERATIONS : UC_OPERATIONS;
	return RC_OPERATIONS;
}

static void make_queues(enum ibv_qp_type type, bool shares_receives)
{
	bool xrc = type == IBV_QPT_XRC_SEND;
	struct ibv_srq_init_attr_ex srq = {
		.attr = { RECEIVES, 1, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     (xrc ? IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ : 0),
		.srq_type = xrc ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
		.pd = pd,
		.xrcd = xrcd,
		.cq = ibv_cq_ex_to_cq(cq),
	};
	struct ibv_qp_init_attr_ex init = {
		.send_cq = srq.cq,
		.recv_cq = srq.cq,
		.cap = { 2 * BURST, RECEIVES, 2, 1, 64 },
		.qp_type = type,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags =
			operations_of(type) |
			(type == IBV_QPT_RC ? WINDOW_OPERATIONS | IBV_QP_EX_WITH_ATOMIC_WRITE : 0),
	};

	the = (struct connection){ 0 };
	if (shares_receives)
		the.srq = made(other(ibv_create_srq_ex(pd->context, &srq)));
	init.srq = xrc ? NULL : the.srq;
	the.sender = the.receiver = made(other(ibv_create_qp_ex(pd->context, &init)));
	init = (struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
					     .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					     .xrcd = xrcd };
	if (xrc)
		the.receiver = made(other(ibv_create_qp_ex(pd->context, &init)));
}

static struct greeting connect_to_peers(struct ibv_qp *qp, struct greeting ours)
{
	struct greeting theirs;

	ours.qpn = (qp == the.sender ? the.receiver : the.sender)->qp_num;
	side_socket_send(side_socket, &ours, sizeof(ours));
	side_socket_receive(side_socket, &theirs, sizeof(theirs));

	struct ibv_qp_attr attr = connection_to(&theirs.gid, theirs.qpn, gid_index);

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++) {
		int mask = required_attributes(qp->qp_type, attr.qp_state);

		done(other(ibv_modify_qp(qp, &attr, mask)));
	}
	if (qp->qp_type == IBV_QPT_UD)
		the.ah = made(other(ibv_create_ah(pd, &attr.ah_attr)));
	return theirs;
}

static void open_connection(enum ibv_qp_type type, bool shares_receives)
{
	struct greeting ours = { .address = (uintptr_t)memory + MESSAGE, .rkey = mr->rkey };

	make_queues(type, shares_receives);
	done(other(ibv_query_gid(pd->context, 1, gid_index, &ours.gid)));
	if (type == IBV_QPT_XRC_SEND)
		done(other(ibv_get_srq_num(the.srq, &ours.srqn)));
	the.peer = connect_to_peers(the.sender, ours);
	if (the.receiver != the.sender)
		connect_to_peers(the.receiver, ours);
	for (int i = 0; i < RECEIVES; i++)
		post_receive();
	poll_until_the_peer_is_here();
	poll_steadily();
}

static void close_connection(void)
{
	poll_until_the_peer_is_here();
	if (the.receiver != the.sender)
		done(other(ibv_destroy_qp(the.receiver)));
	done(other(ibv_destroy_qp(the.sender)));
	if (the.srq)
		done(other(ibv_destroy_srq(the.srq)));
	if (the.ah)
		done(other(ibv_destroy_ah(the.ah)));
	for (struct ibv_wc wc; ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, &wc);)
		;
}

static bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static int post(enum ibv_wr_opcode opcode, struct ibv_sge *sges, int count)
{
	struct ibv_send_wr wr = { .sg_list = sges,
				  .num_sge = count,
				  .opcode = opcode,
				  .wr.rdma = { the.peer.address, the.peer.rkey },
				  .qp_type.xrc.remote_srqn = the.peer.srqn },
			   *bad;

	if (is_atomic(opcode))
		wr.wr.atomic = (typeof(wr.wr.atomic)){ the.peer.address, 1, 2, the.peer.rkey };
	if (the.ah)
		wr.wr.ud = (typeof(wr.wr.ud)){ the.ah, the.peer.qpn, TEST_QKEY };

	int error = data_path(ibv_post_send(the.sender, &wr, &bad));

	the.pending += !error;
	return error;
}

static void begin_request(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode)
{
	uint64_t address = the.peer.address;
	uint32_t rkey = the.peer.rkey;

	if (opcode == IBV_WR_SEND)
		data_path_void(ibv_wr_send(qp));
	else if (opcode == IBV_WR_SEND_WITH_IMM)
		data_path_void(ibv_wr_send_imm(qp, 1));
	else if (opcode == IBV_WR_RDMA_WRITE)
		data_path_void(ibv_wr_rdma_write(qp, rkey, address));
	else if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		data_path_void(ibv_wr_rdma_write_imm(qp, rkey, address, 1));
	else if (opcode == IBV_WR_RDMA_READ)
		data_path_void(ibv_wr_rdma_read(qp, rkey, address));
	else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		data_path_void(ibv_wr_atomic_cmp_swp(qp, rkey, address, 1, 2));
	else
		data_path_void(ibv_wr_atomic_fetch_add(qp, rkey, address, 1));
	if (the.ah)
		data_path_void(ibv_wr_set_ud_addr(qp, the.ah, the.peer.qpn, TEST_QKEY));
	if (the.receiver != the.sender)
		data_path_void(ibv_wr_set_xrc_srqn(qp, the.peer.srqn));
	the.pending++;
}

static void build_burst(enum ibv_wr_opcode opcode, const struct ibv_sge *sges, int count)
{
	struct ibv_qp_ex *qp = data_path(ibv_qp_to_qp_ex(the.sender));

	data_path_void(ibv_wr_start(qp));
	data_path_void(ibv_wr_abort(qp));
	data_path_void(ibv_wr_start(qp));
	begin_request(qp, opcode);
	data_path_void(ibv_wr_set_sge_list(qp, count, sges));
	begin_request(qp, opcode);
	data_path_void(ibv_wr_set_sge(qp, sges->lkey, sges->addr, sges->length));
	if (opcode < IBV_WR_RDMA_READ) {
		begin_request(qp, opcode);
		data_path_void(ibv_wr_set_inline_data(qp, memory, 64));
	}
	done(data_path(ibv_wr_complete(qp)));
}

static void run_operation(enum ibv_wr_opcode opcode)
{
	uint32_t half = is_atomic(opcode) ? 8 : (the.ah ? DATAGRAM : MESSAGE) / 2;
	struct ibv_sge sges[] = { { (uintptr_t)memory, half, mr->lkey },
				  { (uintptr_t)memory + half, half, mr->lkey } };
	int count = is_atomic(opcode) ? 1 : 2;

	for (int i = 0; i < BURST; i++)
		done(post(opcode, sges, count));
	build_burst(opcode, sges, count);
	await_sends(IBV_WC_SUCCESS);
}

static void await_an_event(void)
{
	struct ibv_cq *notified;
	void *context;

	done(data_path(ibv_req_notify_cq(ibv_cq_ex_to_cq(cq), 0)));
	done(post(IBV_WR_SEND, NULL, 0));
	done(data_path(ibv_get_cq_event(channel, &notified, &context)));
	data_path_void(ibv_ack_cq_events(notified, 1));
	await_sends(IBV_WC_SUCCESS);
}

static void run_rare_operations(void)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(the.sender);
	struct ibv_mw *window = made(other(ibv_alloc_mw(pd, IBV_MW_TYPE_2)));
	struct ibv_mw_bind_info range = { mr, (uintptr_t)memory, 8, IBV_ACCESS_REMOTE_READ };
	uint32_t ours = ibv_inc_rkey(window->rkey), theirs;

	ibv_wr_start(qp);
	data_path_void(ibv_wr_atomic_write(qp, the.peer.rkey, the.peer.address, memory));
	data_path_void(ibv_wr_bind_mw(qp, window, ours, &range));
	data_path_void(ibv_wr_local_inv(qp, ours));
	data_path_void(ibv_wr_bind_mw(qp, window, ours, &range));
	the.pending += 4;
	done(data_path(ibv_wr_complete(qp)));
	await_sends(IBV_WC_SUCCESS);

	side_socket_send(side_socket, &ours, sizeof(ours));
	side_socket_receive(side_socket, &theirs, sizeof(theirs));
	poll_steadily();
	ibv_wr_start(qp);
	data_path_void(ibv_wr_send_inv(qp, theirs));
	data_path_void(ibv_wr_set_inline_data_list(qp, 1, &(struct ibv_data_buf){ memory, 8 }));
	the.pending++;
	done(data_path(ibv_wr_complete(qp)));
	await_sends(IBV_WC_SUCCESS);
	poll_until_the_peer_is_here();
	done(other(ibv_dealloc_mw(window)));
}

static void run_service(enum ibv_qp_type type, bool shares_receives)
{
	open_connection(type, shares_receives);
	for (enum ibv_wr_opcode opcode = 0; opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD; opcode++)
		if (operations_of(type) >> opcode & 1)
			run_operation(opcode);
	await_an_event();
	poll_until_the_peer_is_here();
	if (type == IBV_QPT_RC)
		run_rare_operations();
	close_connection();
}

/* The peer only answers meanwhile. */
static void fail_once(bool is_our_turn, enum ibv_wr_opcode opcode, enum ibv_wc_status status)
{
	uint8_t *pages =
		mmap(NULL, 2 * MESSAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *region = made(other(ibv_reg_mr(pd, pages, 2 * MESSAGE, FULL_ACCESS)));
	struct ibv_sge sge = { (uintptr_t)pages, 2 * MESSAGE, region->lkey };

	open_connection(IBV_QPT_RC, false);
	if (status == IBV_WC_LOC_PROT_ERR) {
		sge.length = DATAGRAM;
		munmap(pages, 2 * MESSAGE);
	} else if (status == IBV_WC_REM_ACCESS_ERR) {
		the.peer.rkey ^= 1;
	}
	if (is_our_turn) {
		if (post(opcode, &sge, 3) != EINVAL)
			errx(1, "a request with too many SGEs was not refused");
		done(post(opcode, &sge, 1));
		done(post(opcode, &sge, 1));
		await_sends(status);
	}
	close_connection();
	done(other(ibv_dereg_mr(region)));
	if (status != IBV_WC_LOC_PROT_ERR)
		munmap(pages, 2 * MESSAGE);
}

void move_data(struct ibv_context *context, int peer, bool is_server)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };
	struct ibv_cq_init_attr_ex init = { .cqe = 256 };

	side_socket = peer;
	pd = made(other(ibv_alloc_pd(context)));
	mr = made(other(ibv_reg_mr(pd, memory, sizeof(memory), FULL_ACCESS | IBV_ACCESS_MW_BIND)));
	xrcd = made(other(ibv_open_xrcd(context, &domain)));
	init.channel = channel = made(other(ibv_create_comp_channel(context)));
	cq = made(other(ibv_create_cq_ex(context, &init)));

	run_service(IBV_QPT_RC, false);
	run_service(IBV_QPT_UC, false);
	run_service(IBV_QPT_UD, true);
	run_service(IBV_QPT_XRC_SEND, true);
	fail_once(is_server, IBV_WR_RDMA_READ, IBV_WC_REM_ACCESS_ERR);
	fail_once(!is_server, IBV_WR_SEND, IBV_WC_REM_INV_REQ_ERR);
	fail_once(is_server, IBV_WR_RDMA_WRITE, IBV_WC_LOC_PROT_ERR);

	done(other(ibv_destroy_cq(ibv_cq_ex_to_cq(cq))));
	done(other(ibv_destroy_comp_channel(channel)));
	done(other(ibv_close_xrcd(xrcd)));
	done(other(ibv_dereg_mr(mr)));
	done(other(ibv_dealloc_pd(pd)));
}
