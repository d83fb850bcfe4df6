/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * threads_lanes THREADS TIE...: each thread has a CQ and an SRQ. It talks to itself and to the next
 * thread, checks every byte, and now and then makes its objects anew. SIGUSR1 makes the next TIE,
 * an object that holds QPs to the first lane, and SIGUSR2 destroys it. SIGTERM ends the program.
 * With IDLE_QPS in the environment, the last thread has so many more.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/queue_pair.h"

enum {
	MOST_THREADS = 16,
	SIZE = 9000,
	RECEIVES = 8,
	GID_INDEX = 1,
	ROUNDS_BETWEEN_CHANGES = 300,
};

static struct worker {
	pthread_t thread;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *to_self, *to_next, *from_previous;
	struct ibv_mr *mr;
	uint32_t rounds, received, pending;
	uint8_t source[SIZE], echo[SIZE];
	uint8_t targets[2][SIZE]; /* one for each QP, since a duplicate READ may come late */
	uint64_t fetched;
} workers[MOST_THREADS];

static int threads;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *counter_mr;
static uint64_t counter;
static atomic_bool stopping;
static atomic_int working;

static struct ibv_qp *make_qp(enum ibv_qp_type type, struct ibv_cq *send_cq,
			      const struct worker *receiver)
{
	struct ibv_qp_init_attr init = {
		NULL, send_cq, receiver->cq, receiver->srq, { 8, 0, 1, 0, 0 }, type, 1
	};

	return made(ibv_create_qp(pd, &init));
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	union ibv_gid gid;

	done(ibv_query_gid(context, 1, GID_INDEX, &gid));
	done(connect_qp(qp, connection_to(&gid, peer->qp_num, GID_INDEX)));
}

static void post_receive(const struct worker *worker)
{
	struct ibv_recv_wr receive = { 0 }, *bad;

	done(ibv_post_srq_recv(worker->srq, &receive, &bad));
}

static void make_own_objects(struct worker *worker)
{
	worker->mr = made(ibv_reg_mr(pd, worker, sizeof(*worker), FULL_ACCESS));
	worker->to_self = make_qp(IBV_QPT_RC, worker->cq, worker);
	connect_to(worker->to_self, worker->to_self);
}

static void change_own_objects(struct worker *worker)
{
	uint32_t size = 64 + worker->rounds % 64;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	done(ibv_destroy_qp(worker->to_self));
	done(ibv_dereg_mr(worker->mr));
	make_own_objects(worker);
	done(ibv_resize_cq(worker->cq, size));
	done(ibv_modify_srq(worker->srq, &(struct ibv_srq_attr){ .max_wr = size }, IBV_SRQ_MAX_WR));
	done(ibv_query_qp(worker->to_next, &attr, IBV_QP_STATE, &init));
	if (attr.qp_state != IBV_QPS_RTS)
		errx(1, "a QP is in state %d", attr.qp_state);
}

static void post(struct worker *worker, struct ibv_qp *qp, struct ibv_send_wr wr, void *buffer,
		 uint32_t size)
{
	struct ibv_send_wr *bad;

	wr.sg_list = &(struct ibv_sge){ (uintptr_t)buffer, size, worker->mr->lkey };
	wr.num_sge = 1;
	worker->pending++;
	done(ibv_post_send(qp, &wr, &bad));
}

static bool reap(struct worker *worker)
{
	struct ibv_wc wc;

	if (!ibv_poll_cq(worker->cq, 1, &wc))
		return false;
	if (wc.status)
		errx(1, "%s", ibv_wc_status_str(wc.status));
	if (!(wc.opcode & IBV_WC_RECV)) {
		worker->pending--;
		return true;
	}
	if (wc.qp_num == worker->from_previous->qp_num && wc.imm_data != worker->received++)
		errx(1, "message %u came in the place of %u", wc.imm_data, worker->received - 1);
	post_receive(worker);
	return true;
}

static void sleep_on_cq(struct worker *worker)
{
	done(ibv_req_notify_cq(worker->cq, 0));
	if (!reap(worker))
		await_cq_event(worker->channel);
}

static void run_round(struct worker *worker, struct ibv_qp *qp)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
				  .imm_data = worker->rounds / 2,
				  .wr.rdma = { (uintptr_t)worker->targets[worker->rounds % 2],
					       worker->mr->rkey } };

	memset(worker->source, (int)(worker->rounds + (worker - workers)), SIZE);
	post(worker, qp, wr, worker->source, SIZE);
	wr.opcode = IBV_WR_RDMA_READ;
	post(worker, qp, wr, worker->echo, SIZE);
	wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
	wr.wr.atomic = (typeof(wr.wr.atomic)){ (uintptr_t)&counter, 1, 0, counter_mr->rkey };
	post(worker, qp, wr, &worker->fetched, sizeof(worker->fetched));
	while (worker->pending)
		if (!reap(worker) && worker->rounds % 8 < 2)
			sleep_on_cq(worker);
	if (memcmp(worker->source, worker->echo, SIZE) != 0)
		errx(1, "round %u read other bytes than it wrote", worker->rounds);
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	while (!stopping) {
		run_round(worker, worker->rounds % 2 ? worker->to_self : worker->to_next);
		if (++worker->rounds % ROUNDS_BETWEEN_CHANGES == 0)
			change_own_objects(worker);
	}
	/* The previous thread may still need receives. */
	for (working--; working;)
		reap(worker);
	return NULL;
}

static void open_workers(void)
{
	for (struct worker *worker = workers; worker < workers + threads; worker++) {
		worker->channel = made(ibv_create_comp_channel(context));
		worker->cq = made(ibv_create_cq(context, 64, NULL, worker->channel, 0));
		worker->srq = made(
			ibv_create_srq(pd, &(struct ibv_srq_init_attr){ .attr = { 64, 1, 0 } }));
		for (int i = 0; i < RECEIVES; i++)
			post_receive(worker);
		make_own_objects(worker);
		worker->to_next = make_qp(IBV_QPT_RC, worker->cq, worker);
		worker->from_previous = make_qp(IBV_QPT_RC, worker->cq, worker);
	}
	for (long i = strtol(getenv("IDLE_QPS") ?: "0", NULL, 10); i > 0; i--)
		make_qp(IBV_QPT_RC, workers[threads - 1].cq, &workers[threads - 1]);
	for (int i = 0; i < threads; i++) {
		struct worker *next = &workers[(i + 1) % threads];

		connect_to(workers[i].to_next, next->from_previous);
		connect_to(next->from_previous, workers[i].to_next);
	}
}

static struct {
	struct ibv_mw *window;
	struct ibv_xrcd *xrcd;
	struct ibv_srq *srqs[MOST_THREADS];
	struct ibv_qp *qps[MOST_THREADS];
} tie;

static struct ibv_srq *make_xrc_srq(struct ibv_cq *cq)
{
	struct ibv_xrcd_init_attr domain = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					     O_CREAT };

	tie.xrcd = tie.xrcd ?: made(ibv_open_xrcd(context, &domain));

	struct ibv_srq_init_attr_ex init = {
		.attr = { 1, 1, 0 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = tie.xrcd,
		.cq = cq,
	};

	return made(ibv_create_srq_ex(context, &init));
}

static void make_tie(const char *kind)
{
	if (!strcmp(kind, "window"))
		tie.window = made(ibv_alloc_mw(pd, IBV_MW_TYPE_2));
	for (int i = 0; i < threads && !tie.window; i++) {
		if (!strcmp(kind, "xrc"))
			tie.srqs[i] = make_xrc_srq(workers[i].cq);
		else if (!strcmp(kind, "datagram"))
			tie.qps[i] = make_qp(IBV_QPT_UD, workers[i].cq, &workers[i]);
		else if (!strcmp(kind, "shared"))
			tie.qps[i] = make_qp(IBV_QPT_RC, workers[0].cq, &workers[i]);
		else
			errx(2, "a tie is window, xrc, datagram or shared");
	}
}

static void undo_tie(void)
{
	for (int i = 0; i < threads; i++) {
		done(tie.qps[i] ? ibv_destroy_qp(tie.qps[i]) : 0);
		done(tie.srqs[i] ? ibv_destroy_srq(tie.srqs[i]) : 0);
	}
	done(tie.window ? ibv_dealloc_mw(tie.window) : 0);
	done(tie.xrcd ? ibv_close_xrcd(tie.xrcd) : 0);
	memset(&tie, 0, sizeof(tie));
}

static void close_in_a_child(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(ibv_close_device(context));
	if (waitpid(child, &status, 0) != child || status)
		errx(1, "a child could not close what it had inherited");
}

static void obey_signals(const sigset_t *signals, char **kinds)
{
	for (int number; !sigwait(signals, &number) && number != SIGTERM; fflush(stdout)) {
		if (number == SIGUSR1 && *kinds) {
			make_tie(*kinds);
			printf("tied by %s\n", *kinds++);
		} else {
			undo_tie();
		}
	}
}

int main(int argc, char **argv)
{
	uint64_t rounds = 0;
	sigset_t signals;

	working = threads = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
	if (threads < 2 || threads > MOST_THREADS)
		errx(2, "usage: threads_lanes THREADS TIE...");
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	context = open_device(NULL);
	pd = made(ibv_alloc_pd(context));
	counter_mr = made(ibv_reg_mr(pd, &counter, sizeof(counter), FULL_ACCESS));
	open_workers();
	for (int i = 0; i < threads; i++)
		done(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	obey_signals(&signals, argv + 2);
	stopping = true;
	for (int i = 0; i < threads; i++) {
		pthread_join(workers[i].thread, NULL);
		rounds += workers[i].rounds;
	}
	if (counter != rounds)
		errx(1, "%ju additions came to %ju", (uintmax_t)rounds, (uintmax_t)counter);
	close_in_a_child();
	return ibv_close_device(context);
}
