/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include <signal.h>
#include <string.h>

#include "stale_keys.h"

enum {
	GID_INDEX = 1,
	SHORT = 64
};

const char *story = "starting";
struct ibv_pd *pd;
static struct ibv_mr *source, *sink;

static void on_fault(int signal_number)
{
	_exit(128 + signal_number);
}

void claim_faults(void)
{
	sigset_t all;

	signal(SIGSEGV, on_fault);
	signal(SIGBUS, on_fault);
	sigfillset(&all);
	sigdelset(&all, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
}

void requests_start(void)
{
	pd = made(ibv_alloc_pd(open_device(NULL)));
	source = made(ibv_reg_mr(pd, map_anywhere(MESSAGE), MESSAGE, FULL_ACCESS));
	sink = made(ibv_reg_mr(pd, map_anywhere(MESSAGE), MESSAGE, FULL_ACCESS));
	memset(source->addr, SENT, MESSAGE);
	/* The first QP makes the link, whose mappings would land in a test's holes. */
	connection_close(connection_open());
}

struct connection connection_open(void)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = made(ibv_create_cq(pd->context, QUEUE_DEPTH, NULL, NULL, 0)),
		.recv_cq = made(ibv_create_cq(pd->context, QUEUE_DEPTH, NULL, NULL, 0)),
		.cap = { QUEUE_DEPTH, 1, 1, 1, 0 },
		.sq_sig_all = 1,
	};
	struct connection connection = { made(ibv_create_qp(pd, &init)),
					 made(ibv_create_qp(pd, &init)) };

	connection_reset(connection);
	return connection;
}

void connection_reset(struct connection connection)
{
	struct ibv_qp *qps[] = { connection.requester, connection.responder };
	union ibv_gid gid;

	done(ibv_query_gid(pd->context, 1, GID_INDEX, &gid));
	for (int i = 0; i < 2; i++)
		done(ibv_modify_qp(qps[i], &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET },
				   IBV_QP_STATE));
	for (int i = 0; i < 2; i++)
		done(connect_qp(qps[i], connection_to(&gid, qps[!i]->qp_num, GID_INDEX)));
}

void connection_close(struct connection connection)
{
	struct ibv_cq *cqs[] = { connection.requester->send_cq, connection.requester->recv_cq };

	done(ibv_destroy_qp(connection.requester));
	done(ibv_destroy_qp(connection.responder));
	done(ibv_destroy_cq(cqs[0]));
	done(ibv_destroy_cq(cqs[1]));
}

void post(struct connection connection, enum ibv_wr_opcode opcode, struct place place,
	  size_t length, bool at_requester)
{
	bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	bool fetches = atomic || opcode == IBV_WR_RDMA_READ;
	const struct ibv_mr *buffer = atomic || fetches != at_requester ? sink : source;
	struct ibv_sge ends[] = { { (uintptr_t)place.bytes, atomic ? 8 : length, place.key },
				  { (uintptr_t)buffer->addr, atomic ? 8 : length, buffer->lkey } };
	struct ibv_sge *remote = &ends[at_requester];
	struct ibv_recv_wr receive = { .sg_list = remote, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr wr = { .opcode = opcode, .sg_list = &ends[!at_requester], .num_sge = 1 };
	struct ibv_send_wr *bad;

	if (atomic)
		wr.wr.atomic = (typeof(wr.wr.atomic)){ remote->addr, 1, 0, remote->lkey };
	else
		wr.wr.rdma = (typeof(wr.wr.rdma)){ remote->addr, remote->lkey };
	if (opcode == IBV_WR_SEND)
		done(ibv_post_recv(connection.responder, &receive, &bad_receive));
	done(ibv_post_send(connection.requester, &wr, &bad));
}

enum ibv_wc_status next_status(struct connection connection)
{
	struct ibv_wc wc;

	require(await_completion(connection.requester->send_cq, &wc));
	return wc.status;
}

static const struct attempt {
	enum ibv_wr_opcode opcode;
	bool at_requester;
	enum ibv_wc_status failure;
} attempts[] = {
	{ IBV_WR_RDMA_READ, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_SEND, false, IBV_WC_REM_OP_ERR },
	{ IBV_WR_RDMA_WRITE, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_SEND, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_RDMA_READ, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_RDMA_WRITE, false, IBV_WC_REM_ACCESS_ERR },
};

static void try_all(struct place place, bool lost)
{
	for (size_t i = 0; i < ARRAY_SIZE(attempts); i++) {
		struct connection connection = connection_open();

		claim_faults();
		post(connection, attempts[i].opcode, place, SHORT, attempts[i].at_requester);

		enum ibv_wc_status status = next_status(connection);

		if (status != (lost ? attempts[i].failure : IBV_WC_SUCCESS))
			errx(1, "%s: attempt %zu on memory that is %s: %s", story, i,
			     lost ? "lost" : "there", ibv_wc_status_str(status));
		connection_close(connection);
	}
}

void expect_reachable(struct place place)
{
	memset(place.bytes, 0, SHORT);
	try_all(place, false);
	require(is_all(place.bytes, SENT, SHORT));
}

void expect_lost(struct place place)
{
	memset(sink->addr, 0, SHORT);
	try_all(place, true);
	require(!memchr(sink->addr, FRESH, SHORT));
}

static enum ibv_wc_status read_from(struct place place)
{
	struct connection connection = connection_open();

	claim_faults();
	memset(sink->addr, 0, SHORT);
	post(connection, IBV_WR_RDMA_READ, place, SHORT, false);

	enum ibv_wc_status status = next_status(connection);

	connection_close(connection);
	return status;
}

void expect_readable(struct place place, uint8_t value)
{
	require(read_from(place) == IBV_WC_SUCCESS);
	require(is_all(sink->addr, value, SHORT));
}

void expect_unreadable(struct place place)
{
	require(read_from(place) == IBV_WC_REM_ACCESS_ERR);
}
