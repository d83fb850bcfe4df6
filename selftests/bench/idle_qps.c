/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One busy QP beside many idle ones.
 *
 *   idle_qps IDLE_COUNT [SERVER]
 *
 * The client prints the Gb/s of 64 KiB WRITEs, then the resident bytes that each idle QP added.
 * Their queues hold one request each, so nearly all of that is the QP itself.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "programs/common/ends.h"
#include "programs/common/queue_pair.h"
#include "programs/common/side_socket.h"

enum {
	MESSAGE = 65536,
	DEPTH = 128
};

static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct remote_end peer;

static struct ibv_qp *connect_one(int side_socket, uint32_t depth)
{
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { depth, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	struct ibv_qp *qp = made(ibv_create_qp(mr->pd, &init));
	struct ibv_qp_attr attr = exchange_ends(side_socket, qp, mr, &peer);

	attr.path_mtu = IBV_MTU_4096;
	done(connect_qp(qp, attr));
	return qp;
}

static long resident_bytes(void)
{
	FILE *file = made(fopen("/proc/self/statm", "re"));
	char line[128], *rest;

	made(fgets(line, sizeof(line), file));
	fclose(file);
	strtol(line, &rest, 10);
	return strtol(rest, NULL, 10) * getpagesize();
}

static double write_for_a_second(struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, MESSAGE, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_RDMA_WRITE,
					.wr.rdma = { peer.address, peer.rkey } };
	uint64_t start = clock_now(), posted = 0, completed = 0;
	struct ibv_wc wc;

	for (bool more = true; more || completed < posted; completed++) {
		for (more = clock_now() < start + SECOND; more && posted < completed + DEPTH;
		     posted++)
			done(ibv_post_send(qp, &wr, &bad));
		if (!await_completion(cq, &wc) || wc.status)
			errx(1, "a WRITE failed");
	}
	return (double)(completed * MESSAGE * 8) / (double)(clock_now() - start);
}

int main(int argc, char **argv)
{
	static uint8_t buffer[MESSAGE] __attribute__((aligned(4096)));

	if (argc < 2)
		errx(2, "usage: idle_qps IDLE_COUNT [SERVER]");

	long idle = strtol(argv[1], NULL, 10);
	int side_socket = side_socket_open(argv[2], "18515");
	struct ibv_context *context = open_device(NULL);

	mr = made(ibv_reg_mr(made(ibv_alloc_pd(context)), buffer, MESSAGE, FULL_ACCESS));
	cq = made(ibv_create_cq(context, DEPTH, NULL, NULL, 0));

	struct ibv_qp *busy = connect_one(side_socket, DEPTH);
	long before = resident_bytes();

	for (long i = 0; i < idle; i++)
		connect_one(side_socket, 1);

	long each = idle ? (resident_bytes() - before) / idle : 0;

	side_socket_meet(side_socket);
	if (argv[2])
		printf("%.2f %ld\n", write_for_a_second(busy), each);
	side_socket_meet(side_socket);
	return 0;
}
