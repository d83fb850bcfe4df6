/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * thread_reads self|serve|SERVER THREADS: each thread has a QP and a CQ, and READs 4 KiB at a time:
 * from its own process, or from one that serves. Prints the thousands of READs a second of all.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "programs/common/queue_pair.h"
#include "programs/common/side_socket.h"

#define WARM_UP (2 * SECOND)

enum {
	MOST_THREADS = 64,
	SIZE = 4096,
	GID_INDEX = 1,
};

struct card {
	union ibv_gid gid;
	uint64_t address;
	uint32_t qpn, rkey;
};

static struct reader {
	_Alignas(SIZE) uint8_t source[SIZE], target[SIZE];
	pthread_t thread;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct card peer;
	atomic_ulong reads;
} readers[MOST_THREADS];

static atomic_bool stopping;

static void *read_on(void *argument)
{
	struct reader *reader = argument;
	struct ibv_sge sge = { (uintptr_t)reader->target, SIZE, reader->mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_RDMA_READ,
					.wr.rdma = { reader->peer.address, reader->peer.rkey } };

	while (!stopping) {
		struct ibv_wc wc;

		done(ibv_post_send(reader->qp, &wr, &bad));
		while (!ibv_poll_cq(reader->qp->send_cq, 1, &wc))
			;
		if (wc.status)
			errx(1, "%s", ibv_wc_status_str(wc.status));
		reader->reads++;
	}
	return NULL;
}

static void connect_reader(struct reader *reader, struct ibv_pd *pd, int side_socket)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC,
					 .cap = { 4, 1, 1, 1, 0 },
					 .sq_sig_all = 1 };
	struct card *peer = &reader->peer;

	init.send_cq = init.recv_cq = made(ibv_create_cq(pd->context, 4, NULL, NULL, 0));
	reader->qp = made(ibv_create_qp(pd, &init));
	reader->mr = made(ibv_reg_mr(pd, reader->source, 2 * SIZE, FULL_ACCESS));
	*peer = (struct card){ .address = (uintptr_t)reader->source,
			       reader->qp->qp_num,
			       reader->mr->rkey };
	done(ibv_query_gid(pd->context, 1, GID_INDEX, &peer->gid));
	if (side_socket >= 0) {
		side_socket_send(side_socket, peer, sizeof(*peer));
		side_socket_receive(side_socket, peer, sizeof(*peer));
	}

	struct ibv_qp_attr attr = connection_to(&peer->gid, peer->qpn, GID_INDEX);

	attr.path_mtu = IBV_MTU_4096;
	done(connect_qp(reader->qp, attr));
}

static double count_reads(int threads)
{
	double sum = 0;

	for (int i = 0; i < threads; i++)
		sum += (double)readers[i].reads;
	return sum;
}

static void measure(int threads)
{
	for (int i = 0; i < threads; i++)
		done(pthread_create(&readers[i].thread, NULL, read_on, &readers[i]));
	clock_sleep(WARM_UP);

	uint64_t start = clock_now();
	double before = count_reads(threads);

	clock_sleep(SECOND);
	printf("%.1f\n", (count_reads(threads) - before) / (double)(clock_now() - start) * 1e6);
	stopping = true;
	for (int i = 0; i < threads; i++)
		pthread_join(readers[i].thread, NULL);
}

int main(int argc, char **argv)
{
	int threads = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;

	if (threads < 1 || threads > MOST_THREADS)
		errx(2, "usage: thread_reads self|serve|SERVER THREADS");

	bool serves = !strcmp(argv[1], "serve");
	int side_socket =
		!strcmp(argv[1], "self") ? -1 : side_socket_open(serves ? NULL : argv[1], "18515");
	struct ibv_pd *pd = made(ibv_alloc_pd(open_device(NULL)));

	for (int i = 0; i < threads; i++)
		connect_reader(&readers[i], pd, side_socket);
	if (side_socket >= 0)
		side_socket_meet(side_socket);
	if (!serves)
		measure(threads);
	if (side_socket >= 0)
		side_socket_meet(side_socket);
	return 0;
}
