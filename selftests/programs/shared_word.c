/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Two writers and the word that they write to. Each prints "ready", and then follows signals.
 *
 * shared_word target THREADS: has a QP and a CQ for each writer, and so many threads poll one each.
 *   SIGUSR1   It makes a memory window, which brings all QPs to one lane, and prints "window".
 *   SIGUSR2   It WRITEs to both writers and prints "posted", and then "completed" for each.
 *   SIGTERM   It prints "word=VALUE", and ends.
 *   With HEADLESS set, its first thread ends at once, and /proc shows no stop of the process.
 * shared_word writer 1|2 TARGET
 *   SIGUSR1   It WRITEs its number, prints "posted", and ends once that has completed.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/queue_pair.h"
#include "common/side_socket.h"

enum {
	WRITERS = 2
};

struct greeting {
	union ibv_gid gid;
	uint64_t address;
	uint32_t rkey, qpn;
};

static struct greeting peers[WRITERS];
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static uint64_t word;
static sigset_t commands;

static struct ibv_qp *meet(const char *target, int writer)
{
	int side_socket = side_socket_open(target, writer == 1 ? "18601" : "18602");
	struct ibv_cq *cq = made(ibv_create_cq(pd->context, 1, NULL, NULL, 0));
	struct greeting *peer = &peers[writer - 1];
	struct ibv_qp *qp =
		made(ibv_create_qp(pd, &(struct ibv_qp_init_attr){ .qp_context = peer,
								   .send_cq = cq,
								   .recv_cq = cq,
								   .cap = { 1, 0, 1, 0, 0 },
								   .qp_type = IBV_QPT_RC,
								   .sq_sig_all = 1 }));
	struct greeting own = { .address = (uintptr_t)&word, .rkey = mr->rkey, .qpn = qp->qp_num };

	done(ibv_query_gid(pd->context, 1, 1, &own.gid));
	side_socket_send(side_socket, &own, sizeof(own));
	side_socket_receive(side_socket, peer, sizeof(*peer));

	struct ibv_qp_attr attr = connection_to(&peer->gid, peer->qpn, 1);

	attr.timeout = 15;
	done(connect_qp(qp, attr));
	side_socket_meet(side_socket);
	return qp;
}

static void post_write(struct ibv_qp *qp)
{
	const struct greeting *peer = qp->qp_context;
	struct ibv_sge sge = { (uintptr_t)&word, sizeof(word), mr->lkey };
	struct ibv_send_wr *refused, wr = { .sg_list = &sge,
					    .num_sge = 1,
					    .opcode = IBV_WR_RDMA_WRITE,
					    .wr.rdma = { peer->address, peer->rkey } };

	done(ibv_post_send(qp, &wr, &refused));
}

static void await_write(struct ibv_cq *cq, useconds_t pause)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(pause);
	if (wc.status)
		errx(1, "%s", ibv_wc_status_str(wc.status));
}

static void *poll_for_ever(void *cq)
{
	for (;;) {
		await_write(cq, 20);
		puts("completed");
	}
	return NULL;
}

static void *be_target(void *argument)
{
	long threads = strtol(argument, NULL, 10);
	struct ibv_qp *qps[WRITERS];
	int command;

	for (int i = 0; i < WRITERS; i++) {
		pthread_t thread;

		qps[i] = meet(NULL, i + 1);
		if (i < threads)
			done(pthread_create(&thread, NULL, poll_for_ever, qps[i]->send_cq));
	}
	puts("ready");
	while ((command = TEMP_FAILURE_RETRY(sigwaitinfo(&commands, NULL))) != SIGTERM) {
		if (command == SIGUSR1) {
			made(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
			puts("window");
		} else {
			post_write(qps[0]);
			post_write(qps[1]);
			puts("posted");
		}
	}
	printf("word=%lu\n", __atomic_load_n(&word, __ATOMIC_RELAXED));
	exit(0);
}

static void be_writer(int number, const char *target)
{
	struct ibv_qp *qp = meet(target, number);

	/* Within a host, the first few take the ordinary link. */
	for (int i = 0; i < 50; i++) {
		post_write(qp);
		await_write(qp->send_cq, 1000);
	}
	puts("ready");
	TEMP_FAILURE_RETRY(sigwaitinfo(&commands, NULL));
	word = number;
	post_write(qp);
	puts("posted");
	await_write(qp->send_cq, 1000);
}

int main(int argc, char **argv)
{
	if (argc < 3 || argc != (strcmp(argv[1], "target") ? 4 : 3))
		errx(2, "usage: shared_word target THREADS | writer 1|2 TARGET");
	setlinebuf(stdout);
	sigaddset(&commands, SIGUSR1);
	sigaddset(&commands, SIGUSR2);
	sigaddset(&commands, SIGTERM);
	sigprocmask(SIG_BLOCK, &commands, NULL);
	pd = made(ibv_alloc_pd(open_device(NULL)));
	mr = made(ibv_reg_mr(pd, &word, sizeof(word), FULL_ACCESS));
	if (argc == 3 && getenv("HEADLESS")) {
		done(pthread_create(&(pthread_t){ 0 }, NULL, be_target, argv[2]));
		pthread_exit(NULL);
	}
	if (argc == 3)
		be_target(argv[2]);
	else
		be_writer((int)strtol(argv[2], NULL, 10), argv[3]);
	return 0;
}
