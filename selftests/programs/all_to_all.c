/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * all_to_all [-pw] [-t TIMEOUT] PROCESSES ROUNDS: in each round, every process sends 4 KiB to every
 * other over RC, and checks what it gets. They wait for events, since there are more of them than
 * cores.
 *
 * Prints the seconds that connecting took, those that the rounds took, and the MiB of memory that
 * the processes then have mapped, with what they share counted once. With -p they then
 * destroy their QPs, say so, and stay. With -w a WRITE of 64 KiB goes before each SEND.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "common/queue_pair.h"

enum {
	MOST_PROCESSES = 256,
	SIZE = 4096,
	BULK_SIZE = 64 << 10,
	/* A peer can be one round ahead. */
	RECEIVES = 2,
	GID_INDEX = 1,
};

static struct {
	pthread_barrier_t barrier;
	uint32_t qpns[MOST_PROCESSES][MOST_PROCESSES], bulk_keys[MOST_PROCESSES];
	uint64_t connected_at, finished_at, kibibytes;
} * shared;

static struct {
	uint32_t out[SIZE / 4], in[MOST_PROCESSES][RECEIVES][SIZE / 4];
} buffers;

static int processes, rounds, rank, timeout = 17;
static bool parts, writes;
static uint8_t bulk[2][BULK_SIZE];
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_mr *mr, *bulk_mr;
static struct ibv_qp *qps[MOST_PROCESSES];
static int received[MOST_PROCESSES];

static uint32_t word_of(int sender, int round, int index)
{
	return (sender * 1000003U + round) * 2654435761U + index;
}

static void post_receive(int peer, int round)
{
	struct ibv_sge sge = { (uintptr_t)buffers.in[peer][round % RECEIVES], SIZE, mr->lkey };
	struct ibv_recv_wr wr = { peer, NULL, &sge, 1 }, *bad;

	done(ibv_post_recv(qps[peer], &wr, &bad));
}

static void connect_all(void)
{
	struct ibv_context *context = open_device(NULL);
	struct ibv_pd *pd = made(ibv_alloc_pd(context));
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC,
					 .cap = { 1 + writes, RECEIVES, 1, 1, 0 } };
	struct ibv_port_attr port;
	union ibv_gid gid;

	done(ibv_query_gid(context, 1, GID_INDEX, &gid));
	done(ibv_query_port(context, 1, &port));
	mr = made(ibv_reg_mr(pd, &buffers, sizeof(buffers.out) + processes * sizeof(*buffers.in),
			     FULL_ACCESS));
	if (writes) {
		bulk_mr = made(ibv_reg_mr(pd, bulk, sizeof(bulk), FULL_ACCESS));
		shared->bulk_keys[rank] = bulk_mr->rkey;
	}
	channel = made(ibv_create_comp_channel(context));
	init.send_cq = init.recv_cq = cq =
		made(ibv_create_cq(context, processes * (1 + RECEIVES), NULL, channel, 0));
	for (int peer = 0; peer < processes; peer++) {
		qps[peer] = made(ibv_create_qp(pd, &init));
		shared->qpns[rank][peer] = qps[peer]->qp_num;
	}
	pthread_barrier_wait(&shared->barrier);
	for (int peer = 0; peer < processes; peer++) {
		struct ibv_qp_attr attr = connection_to(&gid, shared->qpns[peer][rank], GID_INDEX);

		attr.path_mtu = port.active_mtu;
		attr.timeout = timeout;
		done(connect_qp(qps[peer], attr));
		for (int round = 0; round < RECEIVES; round++)
			post_receive(peer, round);
	}
}

static struct ibv_wc next_completion(void)
{
	struct ibv_cq *unused_cq;
	struct ibv_wc wc;
	void *unused;

	while (!ibv_poll_cq(cq, 1, &wc)) {
		done(ibv_req_notify_cq(cq, 0));
		if (ibv_poll_cq(cq, 1, &wc))
			break;
		done(ibv_get_cq_event(channel, &unused_cq, &unused));
		ibv_ack_cq_events(cq, 1);
	}
	if (wc.status)
		errx(1, "%s", ibv_wc_status_str(wc.status));
	return wc;
}

static void take_message(int peer)
{
	int round = received[peer]++;

	for (int i = 0; i < SIZE / 4; i++)
		if (buffers.in[peer][round % RECEIVES][i] != word_of(peer, round, i))
			errx(1, "round %d from %d to %d has a wrong word", round, peer, rank);
	post_receive(peer, round);
}

static void write_bulk(int peer)
{
	struct ibv_sge sge = { (uintptr_t)bulk[0], BULK_SIZE, bulk_mr->lkey };
	struct ibv_send_wr *bad,
		wr = { .sg_list = &sge,
		       .num_sge = 1,
		       .opcode = IBV_WR_RDMA_WRITE,
		       .wr.rdma = { (uintptr_t)bulk[1], shared->bulk_keys[peer] } };

	done(ibv_post_send(qps[peer], &wr, &bad));
}

static void run_round(int round)
{
	struct ibv_sge sge = { (uintptr_t)buffers.out, SIZE, mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED },
			   *bad;
	int awaited = processes;

	for (int i = 0; i < SIZE / 4; i++)
		buffers.out[i] = word_of(rank, round, i);
	for (int peer = 0; peer < processes; peer++) {
		if (writes)
			write_bulk((rank + peer) % processes);
		done(ibv_post_send(qps[(rank + peer) % processes], &wr, &bad));
		awaited += received[peer] == round;
	}
	while (awaited) {
		struct ibv_wc wc = next_completion();

		awaited -= wc.opcode == IBV_WC_SEND || received[wc.wr_id] == round;
		if (wc.opcode != IBV_WC_SEND)
			take_message((int)wc.wr_id);
	}
}

static uint64_t mapped_kibibytes(void)
{
	FILE *file = made(fopen("/proc/self/smaps_rollup", "r"));
	char line[256];

	while (fgets(line, sizeof(line), file) && strncmp(line, "Pss:", 4) != 0)
		;
	fclose(file);
	return strtoul(line + 4, NULL, 10);
}

static void meet_at(uint64_t *time)
{
	pthread_barrier_wait(&shared->barrier);
	if (!rank)
		*time = clock_now();
}

static void part(void)
{
	for (int peer = 0; peer < processes; peer++)
		done(ibv_destroy_qp(qps[peer]));
	pthread_barrier_wait(&shared->barrier);
	if (!rank)
		warnx("parted");
	pause();
}

static void run(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	connect_all();
	meet_at(&shared->connected_at);
	for (int round = 0; round < rounds; round++)
		run_round(round);
	meet_at(&shared->finished_at);
	__atomic_add_fetch(&shared->kibibytes, mapped_kibibytes(), __ATOMIC_RELAXED);
	pthread_barrier_wait(&shared->barrier);
	if (parts)
		part();
	exit(0);
}

int main(int argc, char **argv)
{
	uint64_t start = clock_now();
	pthread_barrierattr_t across_processes;
	int status;

	for (int option; (option = getopt(argc, argv, "pt:w")) != -1;) {
		if (option == '?')
			return 2;
		writes |= option == 'w';
		parts |= option == 'p';
		timeout = option == 't' ? (int)strtol(optarg, NULL, 10) : timeout;
	}
	processes = argc == optind + 2 ? (int)strtol(argv[optind], NULL, 10) : 0;
	if (processes < 1 || processes > MOST_PROCESSES)
		errx(2, "usage: all_to_all [-pw] [-t TIMEOUT] PROCESSES ROUNDS");
	rounds = (int)strtol(argv[optind + 1], NULL, 10);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	done(shared == MAP_FAILED ? errno : 0);
	pthread_barrierattr_init(&across_processes);
	pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->barrier, &across_processes, processes);
	for (rank = 0; rank < processes; rank++) {
		pid_t child = fork();

		done(child < 0 ? errno : 0);
		if (!child)
			run();
	}
	while (wait(&status) > 0)
		if (status)
			errx(1, "a process ended with status %#x", status);
	printf("%.3f %.3f %.1f\n", (double)(shared->connected_at - start) / SECOND,
	       (double)(shared->finished_at - shared->connected_at) / SECOND,
	       (double)shared->kibibytes / 1024);
	return 0;
}
