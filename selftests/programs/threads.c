/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Four threads post and poll on their own QPs and CQs, then on shared ones, while they also make
 * and destroy objects. It is meant to run under ThreadSanitizer.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/queue_pair.h"

enum {
	THREADS = 4,
	ROUNDS = 400,
	SIZE = 3000,
	GID_INDEX = 1,
};

/* Two QPs that are connected to each other, and their one CQ. */
struct loop {
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qps[2];
};

static struct worker {
	pthread_t thread;
	atomic_int pending; /* any thread may reap a completion */
	uint8_t source[SIZE], target[SIZE], echo[SIZE];
	uint64_t fetched;
} workers[THREADS];

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *counter_mr;
static uint64_t counter;
static struct loop shared;

static struct loop open_loop(void)
{
	struct loop loop = { .channel = made(ibv_create_comp_channel(context)) };
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC,
					 .cap = { 32, 32, 1, 1, 0 },
					 .sq_sig_all = 1 };
	union ibv_gid gid;

	done(ibv_query_gid(context, 1, GID_INDEX, &gid));
	init.send_cq = init.recv_cq = loop.cq =
		made(ibv_create_cq(context, 64, NULL, loop.channel, 0));
	for (int i = 0; i < 2; i++)
		loop.qps[i] = made(ibv_create_qp(pd, &init));
	for (int i = 0; i < 2; i++)
		done(connect_qp(loop.qps[i], connection_to(&gid, loop.qps[!i]->qp_num, GID_INDEX)));
	return loop;
}

static void close_loop(struct loop loop)
{
	for (int i = 0; i < 2; i++)
		done(ibv_destroy_qp(loop.qps[i]));
	done(ibv_destroy_cq(loop.cq));
	done(ibv_destroy_comp_channel(loop.channel));
}

static void post(struct worker *worker, struct loop *loop, struct ibv_send_wr wr,
		 struct ibv_sge sge)
{
	struct ibv_send_wr *bad;

	wr.wr_id = (uintptr_t)worker;
	wr.sg_list = &sge;
	wr.num_sge = 1;
	worker->pending++;
	done(ibv_post_send(loop->qps[0], &wr, &bad));
}

static void post_round(struct worker *worker, struct loop *loop, const struct ibv_mr *mr)
{
	struct ibv_send_wr wr = { .wr.rdma = { (uintptr_t)worker->target, mr->rkey } };
	struct ibv_recv_wr receive = { .wr_id = (uintptr_t)worker }, *bad;

	worker->pending++;
	done(ibv_post_recv(loop->qps[1], &receive, &bad));
	wr.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
	post(worker, loop, wr, (struct ibv_sge){ (uintptr_t)worker->source, SIZE, mr->lkey });
	wr.opcode = IBV_WR_RDMA_READ;
	post(worker, loop, wr, (struct ibv_sge){ (uintptr_t)worker->echo, SIZE, mr->lkey });
	wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
	wr.wr.atomic = (typeof(wr.wr.atomic)){ (uintptr_t)&counter, 1, 0, counter_mr->rkey };
	post(worker, loop, wr, (struct ibv_sge){ (uintptr_t)&worker->fetched, 8, mr->lkey });
}

static bool reap(struct loop *loop)
{
	struct ibv_wc wc;

	if (!ibv_poll_cq(loop->cq, 1, &wc))
		return false;
	if (wc.status)
		errx(1, "%s", ibv_wc_status_str(wc.status));
	((struct worker *)wc.wr_id)->pending--;
	return true;
}

static void sleep_on(struct loop *loop)
{
	done(ibv_req_notify_cq(loop->cq, 0));
	if (!reap(loop))
		await_cq_event(loop->channel);
}

static void run_round(struct worker *worker, struct loop *loop, int round)
{
	struct ibv_mr *mr = made(ibv_reg_mr(pd, worker, sizeof(*worker), FULL_ACCESS));

	memset(worker->source, round + (worker - workers), SIZE);
	post_round(worker, loop, mr);
	while (worker->pending) {
		if (reap(loop))
			continue;
		if (loop != &shared && round % 2)
			sleep_on(loop);
		else
			sched_yield();
	}
	if (memcmp(worker->source, worker->echo, SIZE) != 0)
		errx(1, "round %d read other bytes than it wrote", round);
	done(ibv_dereg_mr(mr));
}

static void *work(void *worker)
{
	struct loop own = open_loop();

	for (int round = 0; round < ROUNDS; round++) {
		run_round(worker, round % 100 < 50 ? &own : &shared, round);
		if (round % 40 == 0) {
			close_loop(own);
			own = open_loop();
			done(ibv_close_device(open_device(NULL)));
		}
	}
	close_loop(own);
	return NULL;
}

int main(void)
{
	context = open_device(NULL);
	pd = made(ibv_alloc_pd(context));
	counter_mr = made(ibv_reg_mr(pd, &counter, sizeof(counter), FULL_ACCESS));
	shared = open_loop();
	for (int i = 0; i < THREADS; i++)
		done(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	for (int i = 0; i < THREADS; i++)
		done(pthread_join(workers[i].thread, NULL));
	close_loop(shared);
	done(ibv_close_device(context));
	if (counter != THREADS * ROUNDS)
		errx(1, "%lu atomics ran, not %d", counter, THREADS * ROUNDS);
	return 0;
}
