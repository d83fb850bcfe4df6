/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Registers memory, takes it away, and has each kind of request touch it. The request must fail and
 * the process live. This is no cmocka test, because cmocka takes SIGSEGV for itself.
 *
 * At the end the program faults by itself. With the argument "early" or "late" it sets a handler,
 * before or after opening the device, which must get that fault and no other.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "common/choice.h"
#include "common/queue_pair.h"

enum {
	PAGE = 4096,
	/* The second page goes, so a transfer gets under way before it fails. */
	SIZE = 3 * PAGE,
	GID_INDEX = 1
};

enum loss {
	UNMAPPED,
	PROTECTED,
	TRUNCATED,
	ON_DEMAND,
	LOSSES
};

static const struct attempt {
	enum ibv_wr_opcode opcode;
	bool lost_at_requester;
	enum ibv_wc_status status;
} attempts[] = {
	{ IBV_WR_RDMA_WRITE, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_RDMA_READ, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_ATOMIC_CMP_AND_SWP, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_SEND, false, IBV_WC_REM_OP_ERR },
	{ IBV_WR_RDMA_WRITE, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_RDMA_READ, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, true, IBV_WC_LOC_PROT_ERR },
};

static struct ibv_pd *pd;
static struct ibv_mr *present;
static volatile sig_atomic_t own_fault;

static void on_fault(int signal)
{
	(void)signal;
	_exit(own_fault ? 0 : 3);
}

static struct ibv_mr *lost_region(enum loss loss)
{
	int file = memfd_create("region", 0);
	int access = FULL_ACCESS | (loss == ON_DEMAND ? IBV_ACCESS_ON_DEMAND : 0);
	uint8_t *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	struct ibv_mr *mr;

	done(ftruncate(file, SIZE));
	mr = made(ibv_reg_mr(pd, bytes, SIZE, access));
	if (loss == TRUNCATED)
		done(ftruncate(file, PAGE));
	else if (loss == PROTECTED)
		done(mprotect(bytes + PAGE, PAGE, PROT_NONE));
	else
		done(munmap(bytes + PAGE, PAGE));
	close(file);
	return mr;
}

static void post(struct ibv_qp *qps[2], enum ibv_wr_opcode opcode, const struct ibv_mr *local,
		 const struct ibv_mr *remote)
{
	struct ibv_sge from = { (uintptr_t)local->addr, SIZE, local->lkey };
	struct ibv_sge to = { (uintptr_t)remote->addr, SIZE, remote->lkey };
	struct ibv_recv_wr receive = { .sg_list = &to, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr wr = { .opcode = opcode, .sg_list = &from, .num_sge = 1 }, *bad;

	wr.wr.rdma = (typeof(wr.wr.rdma)){ to.addr, remote->rkey };
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic = (typeof(wr.wr.atomic)){ to.addr + PAGE, 1, 0, remote->rkey };
		from = (struct ibv_sge){ from.addr + PAGE, 8, from.lkey };
	}
	done(ibv_post_recv(qps[1], &receive, &bad_receive));
	done(ibv_post_send(qps[0], &wr, &bad));
}

/* A program that sleeps leaves the fault to the progress thread. */
static void make_attempt(const struct attempt *attempt, enum loss loss, bool sleeps)
{
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(pd->context));
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = made(ibv_create_cq(pd->context, 4, NULL, channel, 0)),
		.recv_cq = made(ibv_create_cq(pd->context, 4, NULL, NULL, 0)),
		.cap = { 1, 1, 1, 1, 0 },
		.sq_sig_all = 1,
	};
	struct ibv_qp *qps[] = { made(ibv_create_qp(pd, &init)), made(ibv_create_qp(pd, &init)) };
	struct ibv_mr *lost;
	union ibv_gid gid;
	struct ibv_wc wc;

	done(ibv_query_gid(pd->context, 1, GID_INDEX, &gid));
	for (int i = 0; i < 2; i++)
		done(connect_qp(qps[i], connection_to(&gid, qps[!i]->qp_num, GID_INDEX)));
	if (sleeps)
		done(ibv_req_notify_cq(init.send_cq, 0));
	lost = lost_region(loss);
	post(qps, attempt->opcode, attempt->lost_at_requester ? lost : present,
	     attempt->lost_at_requester ? present : lost);
	if (sleeps)
		poll(&(struct pollfd){ .fd = channel->fd, .events = POLLIN }, 1, -1);
	if (!await_completion(init.send_cq, &wc))
		errx(1, "attempt %td on loss %d did not complete", attempt - attempts, loss);
	if (wc.status != attempt->status)
		errx(1, "attempt %td on loss %d: %s", attempt - attempts, loss,
		     ibv_wc_status_str(wc.status));
}

static void set_handler_if(bool now)
{
	if (now) {
		signal(SIGSEGV, on_fault);
		signal(SIGBUS, on_fault);
	}
}

int main(int argc, char **argv)
{
	static _Alignas(8) uint8_t bytes[SIZE];
	const char *handler = argc > 1 ? one_of(argv[1], "early", "late") : "";
	volatile uint8_t *forbidden =
		mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	set_handler_if(strcmp(handler, "early") == 0);
	pd = made(ibv_alloc_pd(open_device(NULL)));
	present = made(ibv_reg_mr(pd, bytes, SIZE, FULL_ACCESS));
	set_handler_if(strcmp(handler, "late") == 0);
	for (int run = 0; run < 2 * LOSSES; run++)
		for (size_t i = 0; i < ARRAY_SIZE(attempts); i++)
			make_attempt(&attempts[i], run / 2, run % 2);
	puts("every request failed as it should");
	fflush(stdout);
	own_fault = 1;
	return 4 + *forbidden;
}
